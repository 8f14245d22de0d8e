using System;
using System.Collections.Generic;
using System.Text;
using Scriptlift.Internal;
using Scriptlift.Interop;
using static Scriptlift.Interop.Native;

namespace Scriptlift
{
    /// <summary>Runs the threads of a Black Ops 2 program.</summary>
    public sealed unsafe partial class GscMachine : Machine
    {
        private static readonly IntPtr errorPointer = Callback.Pointer<sl_gsc_error_fn>(CallErrorHandler);
        private static readonly IntPtr printPointer = Callback.Pointer<sl_gsc_print_fn>(CallPrint);
        private static readonly IntPtr dvarPointer = Callback.Pointer<sl_gsc_dvar_fn>(CallDvar);

        /// <summary>Creates a machine for a module. No script runs yet.</summary>
        public GscMachine(Module module) : base(module, Vm.Gsc)
        {
            using Lease<sl_module> lease = module.Lease();
            sl_gsc_program program;
            Check(sl_gsc_describe(lease, &program));
            Autoexec = Copy.List(program.autoexec.items, program.autoexec.count, handle => new ScriptFunction(handle));
            LinkProblems = Copy.Texts(program.problems, Encoding.UTF8);
        }

        /// <summary>The functions to start on <see cref="Level"/> before any other, in order.</summary>
        public IReadOnlyList<ScriptFunction> Autoexec { get; }

        /// <summary>
        /// A message for each missing module and each unresolved import. Each is an error when a script reaches it.
        /// </summary>
        public IReadOnlyList<string> LinkProblems { get; }

        /// <summary>The struct <c>level</c>.</summary>
        public ScriptObject Level => new ScriptObject(GetStatus().level);

        /// <summary>The struct <c>anim</c>.</summary>
        public ScriptObject Anim => new ScriptObject(GetStatus().anim);

        /// <summary>The number of ticks that have ended.</summary>
        public ulong Ticks => GetStatus().ticks;

        /// <summary>The number of threads that have not ended.</summary>
        public int ThreadCount => (int)GetStatus().threads;

        /// <summary>The number of errors that scripts have made.</summary>
        public ulong ErrorCount => GetStatus().errors;

        /// <summary>Whether no thread will run again until something is notified.</summary>
        public bool IsIdle => GetStatus().is_idle != 0;

        /// <summary>Returns the hash of a dvar's name, by which the dvar is identified.</summary>
        public static uint HashDvar(string name)
        {
            uint hash;
            Errors.Check(sl_gsc_hash(Scratch.Start().Name(name, Encoding.UTF8), &hash));
            return hash;
        }

        /// <summary>
        /// Starts a GSC thread, and runs it until it first waits. Returns its result if it ends without waiting.
        /// </summary>
        public Value Start(ScriptFunction function, ScriptObject self,
            Value first = default, Value second = default, Value third = default, Value fourth = default) =>
            Start(function, self, FewArguments.Of(first, second, third, fourth));

        /// <summary>Starts a thread with any number of arguments, and runs it until it first waits or ends.</summary>
        public Value Start(ScriptFunction function, ScriptObject self, ReadOnlySpan<Value> arguments)
        {
            using Lease<sl_machine> machine = Lease();
            sl_value result = default;
            Check(sl_gsc_start(machine, function.Handle, self.Handle, Scratch.Start().Values(arguments, Encoding),
                &result));
            return Result(&result);
        }

        /// <summary>
        /// Notifies an event on an object. This ends the frames that have an <c>endon</c> for the event, and queues
        /// the threads that wait for it.
        /// </summary>
        public void Notify(ScriptObject target, string name,
            Value first = default, Value second = default, Value third = default, Value fourth = default) =>
            Notify(target, name, FewArguments.Of(first, second, third, fourth));

        /// <summary>Notifies an object of an event with any number of arguments.</summary>
        public void Notify(ScriptObject target, string name, ReadOnlySpan<Value> arguments)
        {
            using Lease<sl_machine> machine = Lease();
            Scratch scratch = Scratch.Start();
            Check(sl_gsc_notify(machine, target.Handle, scratch.Name(name, Encoding),
                scratch.Values(arguments, Encoding)));
        }

        /// <summary>Runs the threads that are due, and advances to the next tick.</summary>
        public void Tick()
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_gsc_tick(machine));
        }

        /// <summary>Runs the threads that are due, and stays in this tick.</summary>
        public void Drain()
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_gsc_drain(machine));
        }

        /// <summary>Sends later calls of one function to another, as a script's <c>replacefunc</c> does.</summary>
        public void Redirect(ScriptFunction from, ScriptFunction to)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_gsc_redirect(machine, from.Handle, to.Handle));
        }

        /// <summary>
        /// Reads one of the VM's own dvars. Returns <see cref="Value.None"/> if the dvar has never been set.
        /// </summary>
        public Value GetDvar(string name)
        {
            using Lease<sl_machine> machine = Lease();
            sl_value value;
            Check(sl_gsc_get_dvar(machine, Scratch.Start().Name(name, Encoding), &value));
            return Result(&value);
        }

        /// <summary>Sets one of the VM's own dvars, as a script's <c>setdvar</c> does.</summary>
        public void SetDvar(string name, string text)
        {
            using Lease<sl_machine> machine = Lease();
            Scratch scratch = Scratch.Start();
            Check(sl_gsc_set_dvar(machine, scratch.Name(name, Encoding), scratch.Text(text, Encoding)));
        }

        /// <summary>
        /// Sets the callback that is asked for the text of a dvar, given its <see cref="HashDvar"/>. If it returns
        /// <see cref="Value.None"/>, the VM's own dvar is used.
        /// </summary>
        public void OnDvar(Func<uint, Value> read)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_gsc_on_dvar(machine, dvarPointer, User(read)));
        }

        /// <summary>
        /// Sets a callback for every script error. Its second argument says whether the error kills its thread.
        /// </summary>
        public void OnError(Action<Fault, bool> handler)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_gsc_on_error(machine, errorPointer, User(handler)));
        }

        /// <summary>Sets the callback that receives the text of <c>print</c> and <c>println</c>.</summary>
        public void OnPrint(Action<ScriptText> write)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_gsc_on_print(machine, printPointer, User(write)));
        }

        [MonoPInvokeCallback(typeof(sl_gsc_error_fn))]
        private static int CallErrorHandler(void* user, sl_fault* error, byte isFatal)
        {
            try
            {
                Callback callback = Callback.From(user);
                ((Action<Fault, bool>)callback.Function)(new Fault(*error, callback.Texts.Encoding), isFatal != 0);
                return SL_OK;
            }
            catch (Exception exception)
            {
                return Errors.Carry(exception);
            }
        }

        [MonoPInvokeCallback(typeof(sl_gsc_print_fn))]
        private static int CallPrint(void* user, sl_bytes text)
        {
            try
            {
                Callback callback = Callback.From(user);
                using TextBuffers.Scope texts = callback.Texts.Enter();
                ((Action<ScriptText>)callback.Function)(texts.Buffer.Add(text));
                return SL_OK;
            }
            catch (Exception exception)
            {
                return Errors.Carry(exception);
            }
        }

        [MonoPInvokeCallback(typeof(sl_gsc_dvar_fn))]
        private static int CallDvar(void* user, uint hash, sl_answer* answer)
        {
            try
            {
                Callback callback = Callback.From(user);
                return ((Func<uint, Value>)callback.Function)(hash).Answer(answer, callback.Texts.Encoding);
            }
            catch (Exception exception)
            {
                return Errors.Carry(exception);
            }
        }

        private sl_gsc_status GetStatus()
        {
            using Lease<sl_machine> machine = Lease();
            sl_gsc_status status;
            Check(sl_gsc_get_status(machine, &status));
            return status;
        }
    }
}
