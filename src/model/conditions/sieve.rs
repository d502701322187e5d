//! Takes out of an expression all that we cannot answer, and puts an error in its place.
//!
//! CEL gets past an error only where no value could change the result, as in `false && error`.
//! So whatever the rest comes to, the whole comes to on the server.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, ComprehensionExpr, Expr, LiteralValue, operators::*},
};

use crate::model::Known;

pub const DEEPEST: u16 = 24;
/// Bounds the values that an expression can build, in fields of a request or 64 bytes of text.
const HEAVIEST: usize = 4096;

/// They do as the server's do, and none but `split` gives much more than it takes.
#[rustfmt::skip]
const FUNCTIONS: &[&str] = &[
    CONDITIONAL, LOGICAL_AND, LOGICAL_OR, LOGICAL_NOT, NOT_STRICTLY_FALSE, ADD, SUBSTRACT, IN,
    EQUALS, NOT_EQUALS, LESS, LESS_EQUALS, GREATER, GREATER_EQUALS, INDEX, OPT_INDEX, OPT_SELECT,
    "size", "contains", "intersects", "startsWith", "endsWith", "matches", "split", "lowerAscii",
    "upperAscii", "hasValue", "value", "orValue",
];

pub struct Sifted {
    pub expression: IdedExpr,
    /// Whether an error in it may be ours alone.
    pub has_doubt: bool,
}

/// None if it could cost too much.
pub fn sift(expression: &IdedExpr, variables: &Known) -> Option<Sifted> {
    let mut sieve = Sieve {
        variables,
        locals: vec![],
        has_doubt: false,
    };
    let mut expression = expression.clone();
    sieve.visit(&mut expression, 0)?;
    Some(Sifted {
        expression,
        has_doubt: sieve.has_doubt,
    })
}

struct Sieve<'a> {
    variables: &'a Known,
    /// Those of the loops that we are in.
    locals: Vec<String>,
    has_doubt: bool,
}

impl<'a> Sieve<'a> {
    /// Gives the expression's weight.
    fn visit(&mut self, expression: &mut IdedExpr, depth: u16) -> Option<usize> {
        let depth = Some(depth + 1).filter(|it| *it <= DEEPEST)?;
        let path = self.path(expression);
        if matches!(path, Some(Some(Known::Whole(_) | Known::Absent)))
            || self.is_settled(expression)
        {
            return (length(expression) <= DEEPEST.into()).then_some(1);
        }
        let weight = match &mut expression.expr {
            _ if path.is_some() => self.remove(expression),
            Expr::Literal(LiteralValue::String(text)) => 1 + text.len() / 64,
            Expr::Literal(LiteralValue::Boolean(_) | LiteralValue::Int(_) | LiteralValue::Null) => {
                1
            }
            Expr::Ident(name) if name == "sets" || self.locals.contains(name) => 1,
            Expr::Select(select) => self.visit(&mut select.operand, depth)?,
            Expr::List(list) => self.visit_all(&mut list.elements, depth)?,
            Expr::Call(call) if FUNCTIONS.contains(&call.func_name.as_str()) => {
                self.has_doubt |= call.func_name == "matches";
                let growth = if call.func_name == "split" { 32 } else { 1 };
                let parts = call.target.as_deref_mut().into_iter().chain(&mut call.args);
                growth * self.visit_all(parts, depth)?
            }
            Expr::Comprehension(it) if !is_a_mapping(it) => {
                let range = self.visit(&mut it.iter_range, depth)?;
                let outer = self.locals.len();
                self.locals
                    .extend([it.iter_var.clone(), it.accu_var.clone()]);
                // The other parts are the macro's own.
                let step = self.visit(&mut it.loop_step, depth)?;
                self.locals.truncate(outer);
                range * step
            }
            _ => self.remove(expression),
        };
        (weight <= HEAVIEST).then_some(weight)
    }

    fn visit_all<'e>(
        &mut self,
        all: impl IntoIterator<Item = &'e mut IdedExpr>,
        depth: u16,
    ) -> Option<usize> {
        let weights = all.into_iter().map(|it| self.visit(it, depth));
        Some(weights.sum::<Option<usize>>()?.max(1))
    }

    fn remove(&mut self, expression: &mut IdedExpr) -> usize {
        expression.expr = Expr::Ident("@unknown".into());
        self.has_doubt = true;
        1
    }

    /// If it is a variable followed by constant keys, then what is known of its value, if anything.
    fn path(&self, expression: &IdedExpr) -> Option<Option<&'a Known>> {
        let (parent, key) = match &expression.expr {
            Expr::Ident(name) if name == "sets" || self.locals.contains(name) => return None,
            Expr::Ident(name) => (Some(self.variables), name.as_str()),
            _ => {
                let (operand, key) = step(expression)?;
                (self.path(operand)?, key)
            }
        };
        Some(parent.and_then(|it| field(it, key)))
    }

    /// Whether it asks only if something is there, and we know that much.
    fn is_settled(&self, expression: &IdedExpr) -> bool {
        let known = |it| self.path(it).flatten();
        let knows = |parent, key| known(parent).and_then(|it| field(it, key)).is_some();
        match &expression.expr {
            Expr::Select(select) => select.test && knows(&select.operand, &select.field),
            Expr::Call(call) => match (call.func_name.as_str(), &call.args[..]) {
                (IN, [key, parent]) => text(key).is_some_and(|key| knows(parent, key)),
                (EQUALS | NOT_EQUALS, [value, null]) => {
                    null.expr == Expr::Literal(LiteralValue::Null) && known(value).is_some()
                }
                _ => false,
            },
            _ => false,
        }
    }
}

/// Below what is whole or absent, all is known.
fn field<'a>(parent: &'a Known, key: &str) -> Option<&'a Known> {
    match parent {
        Known::Partly(fields) => fields.get(key),
        _ => Some(parent),
    }
}

/// `operand.key` or `operand['key']`, optional or not.
fn step(expression: &IdedExpr) -> Option<(&IdedExpr, &str)> {
    match &expression.expr {
        Expr::Select(select) if !select.test => Some((&select.operand, &select.field)),
        Expr::Call(call) => match (call.func_name.as_str(), &call.args[..]) {
            (INDEX | OPT_INDEX | OPT_SELECT, [operand, key]) => Some((operand, text(key)?)),
            _ => None,
        },
        _ => None,
    }
}

/// How deep a path, or a question about one, is nested.
fn length(expression: &IdedExpr) -> usize {
    1 + match &expression.expr {
        Expr::Select(select) => length(&select.operand),
        Expr::Call(call) => call.args.iter().map(length).max().unwrap_or(0),
        _ => 0,
    }
}

fn text(expression: &IdedExpr) -> Option<&str> {
    match &expression.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}

/// `map` can multiply the size of its list, where `filter` keeps some of its items as they are.
fn is_a_mapping(it: &ComprehensionExpr) -> bool {
    fn second(expression: &IdedExpr) -> Option<&IdedExpr> {
        match &expression.expr {
            Expr::Call(CallExpr { args, .. }) => args.get(1),
            _ => None,
        }
    }
    // A filter's step is `condition ? @result + [item] : @result`.
    let keeps_the_item = match second(&it.loop_step).and_then(second).map(|it| &it.expr) {
        Some(Expr::List(list)) => {
            let is_the_item = |added: &IdedExpr| added.expr == Expr::Ident(it.iter_var.clone());
            list.elements.iter().all(is_the_item)
        }
        _ => false,
    };
    matches!(it.accu_init.expr, Expr::List(_)) && !keeps_the_item
}
