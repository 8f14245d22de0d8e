//! Decides where calls of a function go: to itself, to another function, or to the host.
//!
//! A function is *redirected* by `replacefunc`, and *overridden* by a host function. `disabledetouronce` lets the next
//! call *bypass* a redirection. The function's [`Route`] is then set aside, and replaced by one whose prologue accepts
//! no slots. So native code leaves that prologue to the interpreter, which puts the route back, and no other call pays
//! for a test.

use super::World;
use crate::Program;

/// How a function is called on one machine.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Route {
    /// The index of the first link word of the function's module.
    pub(crate) links: u32,
    /// The most slots, `self` included, that the function's prologue accepts without an error. It is 0 while the
    /// prologue is left to the interpreter, because the function is overridden or bypassed.
    pub(crate) admits: u32,
    /// The function that calls of this one go to.
    pub(crate) target: u32,
}

impl Route {
    /// Returns the initial route of `function`, by which its calls reach the function itself.
    pub(crate) fn new(program: &Program, function: u32) -> Self {
        let routine = &program.functions[function as usize];
        Self { links: routine.links, admits: routine.variables, target: function }
    }
}

impl World {
    /// Returns a function's [`Route`], which says where its calls go, as it will be after any pending
    /// `disabledetouronce` has been used up.
    pub(crate) fn lasting_route(&self, function: u32) -> Route {
        *self.bypassed.get(&function).unwrap_or(&self.routes[function as usize])
    }

    /// Sets the [`Route`] that says where a function's calls go, and cancels any pending `disabledetouronce`.
    pub(crate) fn set_route(&mut self, function: u32, route: Route) {
        self.bypassed.remove(&function);
        self.routes[function as usize] = route;
    }

    /// Sends later calls of the function with the index `old` to the one with the index `new`, and cancels any pending
    /// `disabledetouronce`.
    pub(crate) fn redirect(&mut self, old: u32, new: u32) {
        self.set_route(old, Route { target: new, ..self.lasting_route(old) });
    }

    /// Lets the next call of a redirected function reach the function itself.
    pub(crate) fn bypass_once(&mut self, function: u32) {
        let route = &mut self.routes[function as usize];
        if route.target != function {
            self.bypassed.insert(function, *route);
            route.admits = 0;
            route.target = function;
        }
    }

    /// Restores the redirection of a function that is being entered, if `disabledetouronce` had suspended it for this
    /// call.
    #[cold]
    pub(crate) fn end_bypass(&mut self, function: u32) {
        self.set_route(function, self.lasting_route(function));
    }
}
