using System;
using System.Collections.Generic;
using System.Text;
using Scriptlift.Internal;
using Scriptlift.Interop;
using static Scriptlift.Interop.Native;

namespace Scriptlift
{
    /// <summary>Links Black Ops 2 modules into programs, and loads each module only once.</summary>
    public sealed unsafe class GscLinker : IDisposable
    {
        private static readonly IntPtr supplyPointer = Callback.Pointer<sl_gsc_supply_fn>(CallSupplier);

        private readonly NativeHandle<sl_gsc_linker> handle;
        private readonly Config config;

        /// <summary>Creates a linker that finds modules in folders, of which later ones take precedence.</summary>
        /// <param name="roots">The folders.</param>
        /// <param name="extensions">The extensions of the files. The first that exists is taken.</param>
        /// <param name="config">The configuration for the linked programs.</param>
        /// <param name="runsDeveloperBlocks">Whether the code between <c>/#</c> and <c>#/</c> runs.</param>
        public GscLinker(IReadOnlyList<string> roots, IReadOnlyList<string> extensions, Config? config = null,
            bool runsDeveloperBlocks = false)
        {
            this.config = config ?? new Config();
            using NativeHandle<sl_config> settings = this.config.ToNative();
            using Lease<sl_config> lease = settings.Lease();
            Scratch scratch = Scratch.Start();
            sl_gsc_linker* linker;
            Errors.Check(sl_gsc_linker_open(lease, scratch.Names(roots, Encoding.UTF8),
                scratch.Names(extensions, Encoding.UTF8),
                runsDeveloperBlocks ? (byte)1 : (byte)0, &linker));
            handle = new NativeHandle<sl_gsc_linker>(linker, Free);
        }

        /// <summary>Creates a linker that asks the host for each module.</summary>
        /// <param name="supply">
        /// Returns a module's file, or null if there is none. The path is in lower case, with forward slashes and no
        /// extension, and may come from a script, so do not trust it.
        /// </param>
        /// <param name="config">The configuration for the linked programs.</param>
        /// <param name="runsDeveloperBlocks">Whether the code between <c>/#</c> and <c>#/</c> runs.</param>
        public GscLinker(Func<string, byte[]?> supply, Config? config = null, bool runsDeveloperBlocks = false)
        {
            this.config = config ?? new Config();
            using NativeHandle<sl_config> settings = this.config.ToNative();
            using Lease<sl_config> lease = settings.Lease();
            var callbacks = new HashSet<Callback>();
            sl_user user = Callback.User(supply, new TextBuffers(this.config.Encoding), callbacks);
            sl_gsc_linker* linker;
            Errors.Check(sl_gsc_linker_new(lease, supplyPointer, user, runsDeveloperBlocks ? (byte)1 : (byte)0,
                &linker));
            handle = new NativeHandle<sl_gsc_linker>(linker, Free);
            handle.Callbacks.UnionWith(callbacks);
        }

        /// <summary>Links the modules at the given paths, and all that they include, into one program.</summary>
        public Module Link(params string[] paths)
        {
            using Lease<sl_gsc_linker> linker = handle.Lease();
            using NativeHandle<sl_config> settings = config.ToNative();
            using Lease<sl_config> lease = settings.Lease();
            sl_module* module;
            Errors.Check(sl_gsc_link(linker, lease, Scratch.Start().Names(paths, config.Encoding), &module));
            return new Module(module, Vm.Gsc, config.Encoding);
        }

        /// <summary>Frees the linker. The modules that it has made stay valid.</summary>
        public void Dispose() => handle.Dispose();

        private static void Free(IntPtr linker) => sl_gsc_linker_free((sl_gsc_linker*)linker);

        [MonoPInvokeCallback(typeof(sl_gsc_supply_fn))]
        private static int CallSupplier(void* user, sl_bytes path, sl_answer* answer)
        {
            try
            {
                Callback callback = Callback.From(user);
                byte[]? file = ((Func<string, byte[]?>)callback.Function)(Copy.Text(path, callback.Texts.Encoding));
                fixed (byte* data = file)
                {
                    var bytes = new sl_bytes { data = data, size = (nuint)(file?.Length ?? 0) };
                    return file == null ? SL_OK : sl_answer_set(answer, new sl_value { type = SL_TEXT, text = bytes });
                }
            }
            catch (Exception exception)
            {
                return Errors.Carry(exception);
            }
        }
    }
}
