using System;
using Scriptlift.Internal;
using Scriptlift.Interop;
using static Scriptlift.Interop.Native;

namespace Scriptlift
{
    /// <summary>Runs Gothic's scripts.</summary>
    public sealed unsafe partial class DaedalusMachine : Machine
    {
        /// <summary>Creates a machine for a module. No script runs yet.</summary>
        public DaedalusMachine(Module module) : base(module, Vm.Daedalus)
        {
        }

        /// <summary>
        /// Runs a function that has no parameters to its end, and reads no result. It is the fastest call.
        /// </summary>
        public void Run(ScriptFunction function)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_daedalus_call_void(machine, (uint)function.Handle));
        }

        /// <summary>Runs a function that has no parameters and returns an int, such as a condition.</summary>
        public int CallInt(ScriptFunction function)
        {
            using Lease<sl_machine> machine = Lease();
            int result;
            Check(sl_daedalus_call_int(machine, (uint)function.Handle, &result));
            return result;
        }

        /// <summary>Runs a function to its end, even if it is overridden, and returns any result.</summary>
        public Value Call(ScriptFunction function,
            Value first = default, Value second = default, Value third = default, Value fourth = default) =>
            Call(function, FewArguments.Of(first, second, third, fourth));

        /// <summary>Runs a function with any number of arguments to its end, and returns any result.</summary>
        public Value Call(ScriptFunction function, ReadOnlySpan<Value> arguments)
        {
            using Lease<sl_machine> machine = Lease();
            sl_value result = default;
            Check(sl_daedalus_call(machine, (uint)function.Handle, Scratch.Start().Values(arguments, Encoding),
                &result));
            return Result(&result);
        }

        /// <summary>
        /// Returns the function that a script's function value stands for, following any <c>func</c> variables.
        /// </summary>
        public ScriptFunction ResolveFunction(int index)
        {
            using Lease<sl_machine> machine = Lease();
            uint function;
            Check(sl_daedalus_resolve_function(machine, index, &function));
            return new ScriptFunction(function);
        }

        /// <summary>Reads an element of a variable, or of a member of an object.</summary>
        public Value Get(Symbol symbol, ScriptObject owner = default, int element = 0)
        {
            using Lease<sl_machine> machine = Lease();
            sl_value value;
            Check(sl_daedalus_get(machine, Variable(symbol, owner, element), &value));
            return Result(&value);
        }

        /// <summary>
        /// Writes an element of a variable, or of a member of an object. The host may write constants too.
        /// </summary>
        public void Set(Symbol symbol, Value value, ScriptObject owner = default, int element = 0)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_daedalus_set(machine, Variable(symbol, owner, element),
                value.ToNative(Scratch.Start(), Encoding)));
        }

        /// <summary>Sets the error policy of ZenKit's lenient handler, under which ports run the games.</summary>
        public void BeLenient()
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_daedalus_be_lenient(machine));
        }

        /// <summary>
        /// Binds <c>ConcatStrings</c>, <c>IntToString</c> and Gothic's other pure externals to the C library's own
        /// functions, and returns the symbols that it has bound.
        /// </summary>
        public Symbol[] BindPureExternals()
        {
            using Lease<sl_machine> machine = Lease();
            sl_list_u32 bound;
            Check(sl_daedalus_bind_pure_externals(machine, &bound));
            return Symbol.List(bound);
        }

        /// <summary>
        /// Saves the variables that are not constant. They are saved by name, so that the save survives a patch to
        /// the mod. An object is saved as its tag.
        /// </summary>
        public byte[] SaveGlobals()
        {
            using Lease<sl_machine> machine = Lease();
            sl_bytes save;
            Check(sl_daedalus_save_globals(machine, &save));
            return Copy.View(save).ToArray();
        }

        /// <summary>
        /// Restores what <see cref="SaveGlobals"/> has saved, and returns the names of the variables that no longer
        /// match the program. Create and tag the objects first.
        /// </summary>
        public string[] RestoreGlobals(ReadOnlySpan<byte> save)
        {
            using Lease<sl_machine> machine = Lease();
            sl_list_sl_bytes skipped;
            fixed (byte* data = Spans.Readable(save))
            {
                Check(sl_daedalus_restore_globals(machine, new sl_bytes { data = data, size = (nuint)save.Length },
                    &skipped));
            }
            return Copy.Texts(skipped, Encoding);
        }

        private static sl_variable Variable(Symbol symbol, ScriptObject owner, int element) =>
            new sl_variable { symbol = symbol.Index, element = checked((uint)element), @object = owner.Handle };
    }
}
