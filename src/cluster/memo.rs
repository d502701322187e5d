//! Makes a read once, however many want it and whenever they ask.

use std::{
    any::{Any, TypeId},
    cell::RefCell,
    collections::HashMap,
    rc::Rc,
};

use tokio::sync::OnceCell;

#[derive(Default)]
pub struct Memo(RefCell<HashMap<(String, TypeId), Rc<dyn Any>>>);

impl Memo {
    pub fn once<T: Clone + 'static>(
        &self,
        key: String,
        read: impl Future<Output = T>,
    ) -> impl Future<Output = T> {
        // Boxed here and in the other layers, or each would hold copies of all below it.
        let read = Box::pin(read);
        let fresh = || -> Rc<dyn Any> { Rc::new(OnceCell::<T>::new()) };
        let mut cells = self.0.borrow_mut();
        let cell = Rc::clone(cells.entry((key, TypeId::of::<T>())).or_insert_with(fresh));
        async {
            match cell.downcast::<OnceCell<T>>() {
                Ok(cell) => cell.get_or_init(|| read).await.clone(),
                Err(_) => unreachable!("the type is part of the key"),
            }
        }
    }
}
