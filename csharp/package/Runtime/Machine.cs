using System;
using System.Runtime.InteropServices;
using System.Text;
using Scriptlift.Internal;
using Scriptlift.Interop;
using static Scriptlift.Interop.Native;

namespace Scriptlift
{
    /// <summary>A running copy of a module. This class has what all VMs share, and each VM has a subclass.</summary>
    /// <remarks>
    /// One thread at a time may use a machine. Its host functions may use it too, and may run scripts.
    /// </remarks>
    public abstract unsafe partial class Machine : IDisposable
    {
        /// <summary>The value of a limit or an option that stands for no limit.</summary>
        public const ulong Unlimited = SL_UNLIMITED;

        private static readonly IntPtr faultPointer = Callback.Pointer<sl_fault_fn>(CallErrorPolicy);

        private readonly NativeHandle<sl_machine> handle;
        private readonly TextBuffers callbackTexts;
        private readonly TextBuffer resultTexts;

        private protected Machine(Module module, Vm vm)
        {
            if (module.Vm != vm)
            {
                throw new ArgumentException($"The module is for {module.Vm}, and not for {vm}.", nameof(module));
            }
            using Lease<sl_module> lease = module.Lease();
            sl_machine* machine;
            Errors.Check(sl_machine_new(lease, &machine));
            handle = new NativeHandle<sl_machine>(machine, pointer => _ = sl_machine_free((sl_machine*)pointer));
            Encoding = module.Encoding;
            callbackTexts = new TextBuffers(Encoding);
            resultTexts = new TextBuffer(Encoding);
        }

        /// <summary>The encoding of the scripts' text and names.</summary>
        public Encoding Encoding { get; }

        /// <summary>The <c>sl_machine</c>, for the functions of <see cref="Native"/>.</summary>
        public SafeHandle Handle => handle;

        /// <summary>
        /// Binds a host function to a name, at any time. Returns whether the scripts call that name, so the result
        /// is false for a name that they lack.
        /// </summary>
        public bool Bind(string name, HostFunction function) => Bind(SL_BIND_FUNCTION, name, function, out _);

        /// <summary>Binds a method of GSC or Pathologic, whose first parameter is the receiver.</summary>
        /// <returns>Whether the scripts call the method.</returns>
        public bool BindMethod(string name, HostFunction function) => Bind(SL_BIND_METHOD, name, function, out _);

        /// <summary>
        /// Sets the default function, which handles every name that is not bound. It gets whatever arguments the
        /// script passes.
        /// </summary>
        /// <param name="function">The function.</param>
        /// <param name="signature">
        /// The arguments' letters. Only PxdScript needs them, as its files lack the count.
        /// </param>
        public void BindDefault(DynamicFunction function, string signature = "")
        {
            using Lease<sl_machine> machine = Lease();
            byte* letters = Scratch.Start().Name(signature, Encoding.UTF8);
            Check(sl_bind_default(machine, letters, HostFunction.DynamicPointer,
                User(HostFunction.Dynamic(signature, function))));
        }

        /// <summary>
        /// Overrides a script function: a host function runs in its place from its next call on, even where the
        /// script function has been inlined.
        /// </summary>
        public void Override(string name, HostFunction function)
        {
            Bind(SL_BIND_OVERRIDE, name, function, out int status);
            Check(status);
        }

        /// <summary>Undoes <see cref="Override"/>. For Interstate '76 and PxdScript it undoes a binding too.</summary>
        public void RemoveOverride(string name)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_remove_override(machine, Scratch.Start().Name(name, Encoding)));
        }

        /// <summary>Returns the names that the scripts call and that are not bound.</summary>
        public string[] GetUnbound()
        {
            using Lease<sl_machine> machine = Lease();
            sl_list_sl_bytes names;
            Check(sl_unbound(machine, &names));
            return Copy.Texts(names, Encoding);
        }

        /// <summary>
        /// Writes an argument of the call in progress, in a Pathologic native. A method's receiver is not counted.
        /// In an Interstate '76 override, it writes the value that the argument refers to.
        /// </summary>
        public void SetArgument(int index, Value value)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_set_argument(machine, checked((nuint)index), value.ToNative(Scratch.Start(), Encoding)));
        }

        /// <summary>
        /// Sets the error policy, which decides how scripts recover from faults. Without a policy, every fault
        /// stops its script, except in GSC, where the script continues.
        /// </summary>
        public void OnFault(Func<Fault, Recovery> policy)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_on_fault(machine, faultPointer, User(policy)));
        }

        /// <summary>Reads a limit on what scripts may use.</summary>
        public ulong GetLimit(Limit limit)
        {
            using Lease<sl_machine> machine = Lease();
            ulong most;
            Check(sl_get_limit(machine, (uint)limit, &most));
            return most;
        }

        /// <summary>Sets a limit on what scripts may use. A run that is in progress keeps its budget.</summary>
        public void SetLimit(Limit limit, ulong most)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_set_limit(machine, (uint)limit, most));
        }

        /// <summary>Sets an option.</summary>
        public void SetOption(Option option, ulong value)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_set_option(machine, (uint)option, value));
        }

        /// <summary>
        /// Saves the scripts' state as bytes, which any engine can restore. The save does not include the host's
        /// bindings or settings.
        /// </summary>
        public byte[] Save()
        {
            using Lease<sl_machine> machine = Lease();
            sl_bytes save;
            Check(sl_save(machine, &save));
            return Copy.View(save).ToArray();
        }

        /// <summary>
        /// Restores the scripts' state from the result of <see cref="Save"/>. If it throws, the machine is
        /// unchanged.
        /// </summary>
        public void Restore(ReadOnlySpan<byte> save)
        {
            using Lease<sl_machine> machine = Lease();
            fixed (byte* data = Spans.Readable(save))
            {
                Check(sl_restore(machine, new sl_bytes { data = data, size = (nuint)save.Length }));
            }
        }

        /// <summary>
        /// Starts to record all that the host does with this machine in a file, for <c>scriptlift replay</c>. The file
        /// holds the game's data.
        /// </summary>
        public void Record(string path)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_record(machine, Scratch.Start().Name(path, Encoding.UTF8)));
        }

        /// <summary>
        /// Ends any recording, as freeing the machine does. Throws if some of the recording could not be written.
        /// </summary>
        public void StopRecording()
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_stop_recording(machine));
        }

        /// <summary>
        /// Returns what the host has bound, as the text of a bindings file for <c>scriptlift check</c>.
        /// </summary>
        public string Bindings()
        {
            using Lease<sl_machine> machine = Lease();
            sl_bytes text;
            Check(sl_get_bindings(machine, &text));
            return Copy.Message(text);
        }

        /// <summary>
        /// Frees the machine. If this is called from one of the machine's callbacks, the machine is freed when the
        /// host's call returns.
        /// </summary>
        public void Dispose()
        {
            handle.Dispose();
            GC.SuppressFinalize(this);
        }

        private protected Lease<sl_machine> Lease() => handle.Lease();

        private protected void Check(int status) => Errors.Check(status, Encoding);

        /// <summary>
        /// Creates the user data for a callback. Evaluate it after the other arguments, since only the C library
        /// releases it, and an exception would leak it.
        /// </summary>
        private protected sl_user User(object function) => Callback.User(function, callbackTexts, handle.Callbacks);

        /// <summary>Converts a method's result, and invalidates the text of the previous result.</summary>
        private protected Value Result(sl_value* value)
        {
            resultTexts.Clear();
            return Value.FromNative(value, resultTexts);
        }

        /// <summary>Converts a list of results, and invalidates the text of the previous result.</summary>
        private protected Value[] Results(sl_list_sl_value values)
        {
            resultTexts.Clear();
            var results = new Value[values.count];
            for (int index = 0; index < results.Length; index++)
            {
                results[index] = Value.FromNative(values.items + index, resultTexts);
            }
            return results;
        }

        [MonoPInvokeCallback(typeof(sl_fault_fn))]
        private static int CallErrorPolicy(void* user, sl_fault* fault, uint* recovery)
        {
            try
            {
                Callback callback = Callback.From(user);
                var policy = (Func<Fault, Recovery>)callback.Function;
                *recovery = (uint)policy(new Fault(*fault, callback.Texts.Encoding));
                return SL_OK;
            }
            catch (Exception exception)
            {
                return Errors.Carry(exception);
            }
        }

        /// <summary>
        /// Binds a function, a method or an override. Throws every error except that of an unknown name.
        /// </summary>
        private bool Bind(uint binding, string name, HostFunction function, out int status)
        {
            using Lease<sl_machine> machine = Lease();
            Scratch scratch = Scratch.Start();
            byte* encoded = scratch.Name(name, Encoding);
            byte* letters = function.Signature is string signature ? scratch.Name(signature, Encoding.UTF8) : null;
            byte isUsed = 0;
            status = binding switch
            {
                _ when function.IsTyped =>
                    sl_bind_untagged(machine, binding, encoded, letters, HostFunction.TypedPointer, User(function),
                        &isUsed),
                SL_BIND_FUNCTION => sl_bind(machine, encoded, letters, HostFunction.DynamicPointer, User(function),
                    &isUsed),
                SL_BIND_METHOD => sl_bind_method(machine, encoded, letters, HostFunction.DynamicPointer,
                    User(function), &isUsed),
                _ => sl_override(machine, encoded, letters, HostFunction.DynamicPointer, User(function)),
            };
            return Errors.WasFound(status) && isUsed != 0;
        }
    }
}
