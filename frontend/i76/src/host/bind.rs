//! The methods by which a host binds host functions and callbacks.

use scriptlift_common::check::{BindingsWriter, HostName, Signature};
use scriptlift_common::host::{Answer, HostFunction};
use scriptlift_runtime::{Assumption, BoundFunction, Recovery};

use crate::action::{Action, Kind, MAX_ARITY};
use crate::machine::{ActionFn, HostAction, erased};

use crate::{ActionEvent, Call, Error, Fault, Store, Turn};

impl<H: 'static> Store<H> {
    /// Binds a host function to one of the game's actions, whether or not this mission uses it, or overrides a routine.
    ///
    /// The function takes the values that the action's first arguments refer to, as `i32` or `bool`. For a predicate,
    /// such as `isDead`, it returns the condition flag, for a finder, such as `nearestEnemy`, the entity that it has
    /// found, and for any other action `()`. The result may be wrapped in a `Result`.
    ///
    /// If `name` is one of the mission's [routines](crate::Program::routines), the function overrides that routine for
    /// every `CALL`. This can be done at any time. The routine must return, and always drop the same number of
    /// arguments. For an argument that is a reference, the function receives the value referred to. Any result becomes
    /// the flag.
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
        let kind = action.kind();
        let arity = action.arity();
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

    /// Removes the host function that [`bind`](Self::bind) has set for a routine or an action.
    pub fn remove_override(&mut self, name: impl AsRef<[u8]>) -> Result<(), Error> {
        match self.routine(name.as_ref()) {
            Some(routine) => self.set_override(routine, None),
            None => self.set_action(named(name.as_ref())?, None),
        }
        Ok(())
    }

    /// Sets the host function for actions that are not bound. Without one they do nothing, and one that has a result
    /// gives 0.
    pub fn bind_default<R: Answer<Call<H>>>(
        &mut self,
        function: impl Fn(&mut Call<H>) -> R + Send + Sync + 'static,
    ) {
        self.state_mut().host.bind_default(erased(function));
        self.state().recorder.action(HostAction::BindDefault, ());
    }

    /// Returns the names of the game's actions that the code uses and that are not bound.
    pub fn unbound(&self) -> impl Iterator<Item = &'static str> {
        let state = self.state();
        let actions = self.program().game_actions().into_iter();
        let unbound = actions.filter(|action| !state.host.is_bound(action.number() as u32));
        unbound.map(Action::name)
    }

    /// Returns what the host has bound, as the text of a file of bindings for `scriptlift check`.
    pub fn bindings(&self) -> String {
        let state = self.state();
        let mut file = BindingsWriter::default();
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

    /// Makes the action `rand` get its numbers from `draw` instead of the built-in generator. In the original game,
    /// scripts share one stream of numbers with the AI. The C library's numbers go up to 32,767.
    pub fn on_rand(&mut self, draw: impl FnMut(&mut H) -> u16 + Send + 'static) {
        let state = self.state_mut();
        state.random = Some(Box::new(draw));
        state.core.registers.uses_random = 0;
        state.recorder.action(HostAction::OnRand, ());
    }

    /// Sets a callback that runs after every action, including those that the VM computes itself, such as `inc`. Native
    /// code then makes a call for each action, even one that it computes inline.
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

    /// Sets a callback for the end of every turn, which is one instance's execution until it yields or stops.
    pub fn on_turn(&mut self, callback: impl FnMut(&mut H, &Turn) + Send + 'static) {
        self.state_mut().on_turn = Some(Box::new(callback));
        self.state().recorder.action(HostAction::OnTurn, ());
    }

    /// Makes a host function replace the routine with this index, or removes the replacement if it is `None`. The
    /// change is logged in any recording.
    fn set_override(&mut self, routine: u32, replacement: Option<BoundFunction<ActionFn<H>>>) {
        let state = self.state_mut();
        state.record_binding(&state.program.names[routine as usize], replacement.as_ref());
        state.host.set_override(&mut state.core, routine, replacement);
    }

    /// Binds a host function to an action, or unbinds it if `function` is `None`. The change is logged in any
    /// recording.
    fn set_action(&mut self, action: Action, function: Option<BoundFunction<ActionFn<H>>>) {
        self.state().record_binding(action.name(), function.as_ref());
        self.state_mut().host.bind(action.number() as u32, function);
    }

    /// Returns the index of the routine with this name, if there is one.
    fn routine(&self, name: &[u8]) -> Option<u32> {
        self.program()
            .routines()
            .position(|known| known.as_bytes() == name)
            .map(|index| index as u32)
    }
}

/// Returns the game's action with exactly this name, or [`Error::UnknownAction`].
fn named(name: &[u8]) -> Result<Action, Error> {
    Action::named(name).ok_or_else(|| Error::UnknownAction(name.into()))
}
