using System;
using System.Runtime.InteropServices;
using System.Text;
using Scriptlift.Internal;
using Scriptlift.Interop;
using static Scriptlift.Interop.Native;

namespace Scriptlift
{
    /// <summary>A loaded program and its native code. All threads may use it at once.</summary>
    /// <remarks>A machine keeps what it needs of its module, so a module may be disposed before its machines.</remarks>
    public sealed unsafe class Module : IDisposable
    {
        private readonly NativeHandle<sl_module> handle;

        internal Module(sl_module* module, Vm vm, Encoding encoding)
        {
            handle = new NativeHandle<sl_module>(module, pointer => sl_module_free((sl_module*)pointer));
            Vm = vm;
            Encoding = vm == Vm.Pathologic ? Encoding.UTF8 : encoding;
        }

        /// <summary>The version of the C library, as in <c>0.1.0</c>.</summary>
        public static string LibraryVersion => Copy.Terminated(sl_version());

        /// <summary>The VM that the program is for.</summary>
        public Vm Vm { get; }

        /// <summary>The encoding of the program's text and names.</summary>
        public Encoding Encoding { get; }

        /// <summary>The <c>sl_module</c>, for the functions of <see cref="Native"/>.</summary>
        public SafeHandle Handle => handle;

        /// <summary>
        /// Loads a script's file from its bytes. Invalid bytecode is not an error here: it faults when it is
        /// reached.
        /// </summary>
        public static Module Load(Vm vm, ReadOnlySpan<byte> file, Config? config = null)
        {
            config ??= new Config();
            using NativeHandle<sl_config> settings = config.ToNative();
            using Lease<sl_config> lease = settings.Lease();
            sl_module* module;
            fixed (byte* data = Spans.Readable(file))
            {
                Errors.Check(sl_module_load(lease, (uint)vm, new sl_bytes { data = data, size = (nuint)file.Length },
                    &module));
            }
            return new Module(module, vm, config.Encoding);
        }

        /// <summary>
        /// Assembles a listing, which is the text form of a script, and returns the bytes of the script's file.
        /// </summary>
        public static byte[] Assemble(string listing)
        {
            sl_bytes file;
            Errors.Check(sl_assemble(Scratch.Start().Text(listing, Encoding.UTF8), &file));
            return Copy.View(file).ToArray();
        }

        /// <summary>
        /// Finds a Daedalus function, or a GSC function by its <c>name</c> in the first module or as <c>path::name</c>.
        /// Returns null if there is none.
        /// </summary>
        public ScriptFunction? FindFunction(string name)
        {
            if (Vm == Vm.Daedalus)
            {
                return FindSymbol(name) is Symbol symbol ? new ScriptFunction(symbol.Index) : null;
            }
            using Lease<sl_module> module = Lease();
            ulong function;
            int status = sl_gsc_function(module, Scratch.Start().Name(name, Encoding), &function);
            return Errors.WasFound(status) ? new ScriptFunction(function) : null;
        }

        /// <summary>Finds a function as <see cref="FindFunction"/> does, and throws if there is none.</summary>
        public ScriptFunction GetFunction(string name) => FindFunction(name) ?? throw NotFound(name);

        /// <summary>Finds a Daedalus symbol, in any letter case. Returns null if there is none.</summary>
        public Symbol? FindSymbol(string name)
        {
            using Lease<sl_module> module = Lease();
            uint index;
            return Errors.WasFound(sl_daedalus_find(module, Scratch.Start().Name(name, Encoding), &index))
                ? new Symbol(index)
                : null;
        }

        /// <summary>Finds a Daedalus symbol, in any letter case, and throws if there is none.</summary>
        public Symbol GetSymbol(string name) => FindSymbol(name) ?? throw NotFound(name);

        /// <summary>Returns the header of a Daedalus symbol.</summary>
        public SymbolInfo Describe(Symbol symbol)
        {
            using Lease<sl_module> module = Lease();
            sl_symbol_info header;
            Errors.Check(sl_daedalus_symbol(module, symbol.Index, &header));
            return new SymbolInfo(header, Encoding);
        }

        /// <summary>Lists the constant instances of a Daedalus class.</summary>
        public Symbol[] GetInstancesOf(Symbol classSymbol)
        {
            using Lease<sl_module> module = Lease();
            sl_list_u32 instances;
            Errors.Check(sl_daedalus_instances_of(module, classSymbol.Index, &instances));
            return Symbol.List(instances);
        }

        /// <summary>
        /// Lists the functions of a PxdScript or Pathologic module, or the routines of an Interstate '76 mission.
        /// </summary>
        public string[] GetFunctionNames()
        {
            using Lease<sl_module> module = Lease();
            sl_list_sl_bytes names;
            Errors.Check(sl_module_functions(module, &names));
            return Copy.Texts(names, Encoding);
        }

        /// <summary>Compiles every function now, unless the engine is the interpreter.</summary>
        public void CompileAll()
        {
            using Lease<sl_module> module = Lease();
            Errors.Check(sl_module_compile_all(module));
        }

        /// <summary>
        /// Returns a report of which functions have been compiled so far, and which are left to the interpreter.
        /// </summary>
        public CompileReport GetCompileReport()
        {
            using Lease<sl_module> module = Lease();
            sl_compile_report report;
            Errors.Check(sl_module_compile_report(module, &report));
            return new CompileReport(report, Encoding);
        }

        /// <summary>Frees the module, once no machine needs it.</summary>
        public void Dispose() => handle.Dispose();

        internal Lease<sl_module> Lease() => handle.Lease();

        private static ScriptliftException NotFound(string name) =>
            new ScriptliftException(ErrorKind.NotFound, $"the scripts have no {name}", null);
    }
}
