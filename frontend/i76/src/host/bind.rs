//! Gives a machine its host functions and callbacks.

use scriptlift_common::check::{BindingsWriter, HostName, Signature};
use scriptlift_common::host::{Answer, HostFunction, bound};
use scriptlift_runtime::{Assumption, BoundFunction, Recovery};

use crate::action::{Action, Kind, MAX_ARITY};
use crate::machine::{ActionFn, HostAction};

use crate::{ActionEvent, Call, Error, Fault, Store, Turn};

impl<H: 'static> Store<H> {
    /// Sends one of the game's actions to a host function, whether or not this mission uses it.
    ///
    /// The function takes the values behind the action's first arguments, as `i32` or `bool`. A
    /// predicate's returns the flag, a finder's the entity that it has found, and any other `()`;
    /// alone or in a `Result`.
    ///
    /// The name of one of the mission's [routines](crate::Program::routines) overrides that for every
    /// `CALL`, at any time. The routine must return, and always drop the same arguments. The function
    /// gets the values behind those that are references, and any result becomes the flag.
    pub fn bind<S, F: HostFunction<Call<H>, S>>(
        &mut self,
        name: impl AsRef<[u8]>,
        function: F,
    ) -> Result<(), Error> {
        let (parameters, result) = function.signature();
        if let Some(routine) = self.routine(name.as_ref()) {
            let mismatch =
                match self.state().arity(routine).map(|arity| (arity as usize).min(MAX_ARITY)) {
                    None => "does not always return and drop the same arguments".into(),
                    Some(arity) if parameters.len() > arity => {
                        format!("gives {arity} arguments, not {}", parameters.len())
                    }
                    Some(_) => {
                        self.set_override(routine, Some(erased(function)));
                        return Ok(());
                    }
                };
            return Err(Error::Signature { action: name.as_ref().into(), mismatch });
        }

        let action = named(name.as_ref())?;
        let (kind, arity) = (action.kind(), action.arity());
        let mismatch = match (matches!(kind, Kind::Predicate | Kind::Finder), result) {
            _ if !kind.is_bindable() => "belongs to the language, and cannot be bound".into(),
            _ if parameters.len() > arity => {
                format!("takes {arity} arguments, not {}", parameters.len())
            }
            (true, None) => "returns a value".into(),
            (false, Some(())) => "returns nothing".into(),
            _ => {
                self.set_action(action, Some(erased(function)));
                return Ok(());
            }
        };
        Err(Error::Signature { action: action.name().into(), mismatch })
    }

    /// Undoes [`bind`](Self::bind), for a routine or an action.
    pub fn remove_override(&mut self, name: impl AsRef<[u8]>) -> Result<(), Error> {
        match self.routine(name.as_ref()) {
            Some(routine) => self.set_override(routine, None),
            None => self.set_action(named(name.as_ref())?, None),
        }
        Ok(())
    }

    /// Sets the host function for actions that are not bound. Without one they do nothing, and a
    /// predicate or a finder gives 0.
    pub fn bind_default<R: Answer<Call<H>>>(
        &mut self,
        function: impl Fn(&mut Call<H>) -> R + Send + Sync + 'static,
    ) {
        self.state_mut().host.bind_default(erased(function));
        self.state().recorder.action(HostAction::BindDefault, ());
    }

    /// The names of the game's actions that the code uses and that are not bound.
    pub fn unbound(&self) -> impl Iterator<Item = &'static str> {
        let (state, actions) = (self.state(), self.program().game_actions().into_iter());
        let unbound = actions.filter(|action| !state.host.is_bound(action.number() as u32));
        unbound.map(Action::name)
    }

    /// What the host has bound, as the text of a file of bindings for `scriptlift check`.
    pub fn bindings(&self) -> String {
        let (state, mut file) = (self.state(), BindingsWriter::default());
        for (number, function) in state.host.bound() {
            let parameters = vec!["int"; function.parameters as usize];
            let signature = Signature::of_named(&parameters, function.has_result.then_some("int"));
            file.function(
                &HostName::plain(Action::numbered(number as u8).name().as_bytes()),
                Some(&signature),
            );
        }
        file.finish()
    }

    /// Makes `rand` draw from the host, whose AI shares the stream in the original. The C library's
    /// numbers go up to 32,767.
    pub fn on_rand(&mut self, draw: impl FnMut(&mut H) -> u16 + Send + 'static) {
        let state = self.state_mut();
        state.random = Some(Box::new(draw));
        state.core.registers.uses_random = 0;
        state.recorder.action(HostAction::OnRand, ());
    }

    /// Sets a callback for every action, the language's own included. That makes them all calls.
    pub fn on_action(&mut self, callback: impl FnMut(&mut H, &ActionEvent<'_>) + Send + 'static) {
        let state = self.state_mut();
        state.on_action = Some(Box::new(callback));
        state.core.registers.is_observed = 1;
        state.core.invalidate(Assumption::Unobserved);
        state.core.invalidate_native_frames();
        state.recorder.action(HostAction::OnAction, ());
    }

    /// Sets the error policy. Without one, every fault stops its instance.
    ///
    /// [`Recovery::Return`] ends the instance quietly. [`Recovery::Continue`] skips an action that
    /// has failed, and after a `budget` fault goes on in the next frame; other faults always stop.
    pub fn on_fault(&mut self, policy: impl FnMut(&mut H, &Fault) -> Recovery + Send + 'static) {
        self.state_mut().on_fault.set(policy);
        self.state().recorder.fault_policy_set();
    }

    /// Sets a callback for the end of every turn.
    pub fn on_turn(&mut self, callback: impl FnMut(&mut H, &Turn) + Send + 'static) {
        self.state_mut().on_turn = Some(Box::new(callback));
        self.state().recorder.action(HostAction::OnTurn, ());
    }

    fn set_override(&mut self, routine: u32, replacement: Option<BoundFunction<ActionFn<H>>>) {
        let state = self.state_mut();
        state.record_binding(&state.program.names[routine as usize], replacement.as_ref());
        state.host.set_override(&mut state.core, routine, replacement);
    }

    fn set_action(&mut self, action: Action, function: Option<BoundFunction<ActionFn<H>>>) {
        self.state().record_binding(action.name(), function.as_ref());
        self.state_mut().host.bind(action.number() as u32, function);
    }

    fn routine(&self, name: &[u8]) -> Option<u32> {
        self.program()
            .routines()
            .position(|known| known.as_bytes() == name)
            .map(|index| index as u32)
    }
}

pub(crate) fn erased<H: 'static, S>(
    function: impl HostFunction<Call<H>, S>,
) -> BoundFunction<ActionFn<H>> {
    bound(function, |function| -> Box<ActionFn<H>> {
        Box::new(move |call| {
            let result = function.invoke(call);
            call.state_mut().settle(result)
        })
    })
}

fn named(name: &[u8]) -> Result<Action, Error> {
    Action::named(name).ok_or_else(|| Error::UnknownAction(name.into()))
}
