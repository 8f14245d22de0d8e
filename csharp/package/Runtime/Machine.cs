using System;
using System.Runtime.InteropServices;
using System.Text;
using Scriptlift.Internal;
using Scriptlift.Interop;
using static Scriptlift.Interop.Native;

namespace Scriptlift
{
    /// <summary>A running copy of a module, with what all VMs share. Each VM has a subclass.</summary>
    /// <remarks>One thread at a time may use a machine. Its host functions may use it too, and may run scripts.</remarks>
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
        /// Binds a host function by name, at any time. Returns whether the scripts call it, so a name that they lack
        /// gives false.
        /// </summary>
        public bool Bind(string name, HostFunction function) => Bind(SL_BIND_FUNCTION, name, function, out _);

        /// <summary>Binds a method of GSC or Pathologic, whose first parameter is the receiver.</summary>
        /// <returns>Whether the scripts call it.</returns>
        public bool BindMethod(string name, HostFunction function) => Bind(SL_BIND_METHOD, name, function, out _);

        /// <summary>Sets the function for all that is not bound. It gets whatever arguments there are.</summary>
        /// <param name="function">The function.</param>
        /// <param name="signature">For PxdScript, whose files do not say how many arguments there are, their letters.</param>
        public void BindDefault(DynamicFunction function, string signature = "")
        {
            using Lease<sl_machine> machine = Lease();
            byte* letters = Scratch.Start().Name(signature, Encoding.UTF8);
            Check(sl_bind_default(machine, letters, HostFunction.DynamicPointer,
                User(HostFunction.Dynamic(signature, function))));
        }

        /// <summary>
        /// Runs a host function in place of a script's from its next call on, even where that has been inlined.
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

        /// <summary>Lists what the scripts call and nobody supplies.</summary>
        public string[] GetUnbound()
        {
            using Lease<sl_machine> machine = Lease();
            sl_list_sl_bytes names;
            Check(sl_unbound(machine, &names));
            return Copy.Texts(names, Encoding);
        }

        /// <summary>
        /// In a Pathologic native, writes an argument; a method's receiver does not count. In an Interstate '76
        /// override, writes what an argument refers to.
        /// </summary>
        public void SetArgument(int index, Value value)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_set_argument(machine, checked((nuint)index), value.ToNative(Scratch.Start(), Encoding)));
        }

        /// <summary>
        /// Sets the error policy. Without one every fault stops its script, except in GSC, which goes on.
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
        /// Returns the scripts' state, which any engine can restore. What the host has bound or set is not in it.
        /// </summary>
        public byte[] Save()
        {
            using Lease<sl_machine> machine = Lease();
            sl_bytes save;
            Check(sl_save(machine, &save));
            return Copy.View(save).ToArray();
        }

        /// <summary>Replaces all that a save holds, or else throws and changes nothing.</summary>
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

        /// <summary>Ends any recording, as freeing the machine does. Throws if it could not all be written.</summary>
        public void StopRecording()
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_stop_recording(machine));
        }

        /// <summary>Returns what the host has bound, as a file of bindings for <c>scriptlift check</c>.</summary>
        public string Bindings()
        {
            using Lease<sl_machine> machine = Lease();
            sl_bytes text;
            Check(sl_get_bindings(machine, &text));
            return Copy.Message(text);
        }

        /// <summary>
        /// Frees the machine. In one of its own callbacks, that happens when the host's call returns.
        /// </summary>
        public void Dispose()
        {
            handle.Dispose();
            GC.SuppressFinalize(this);
        }

        private protected Lease<sl_machine> Lease() => handle.Lease();

        private protected void Check(int status) => Errors.Check(status, Encoding);

        /// <summary>
        /// Makes the user data for a callback. Evaluate it last, since only the C library releases it.
        /// </summary>
        private protected sl_user User(object function) => Callback.User(function, callbackTexts, handle.Callbacks);

        /// <summary>Converts a method's result. The text of the result before it is no longer valid.</summary>
        private protected Value Result(sl_value* value)
        {
            resultTexts.Clear();
            return Value.FromNative(value, resultTexts);
        }

        /// <summary>Converts a list of results. The text of the result before them is no longer valid.</summary>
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
        /// Binds a function, a method or an override. It throws any error but that the name is unknown.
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
