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
    pub async fn once<T: Clone + 'static>(&self, key: String, read: impl Future<Output = T>) -> T {
        let fresh = || -> Rc<dyn Any> { Rc::new(OnceCell::<T>::new()) };
        let cell = Rc::clone(
            self.0
                .borrow_mut()
                .entry((key, TypeId::of::<T>()))
                .or_insert_with(fresh),
        );
        match cell.downcast::<OnceCell<T>>() {
            Ok(cell) => cell.get_or_init(|| Box::pin(read)).await.clone(),
            Err(_) => unreachable!("the type is part of the key"),
        }
    }
}
