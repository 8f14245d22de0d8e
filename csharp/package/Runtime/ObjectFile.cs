using System;
using System.Collections.Generic;
using System.Text;
using Scriptlift.Internal;
using Scriptlift.Interop;
using static Scriptlift.Interop.Native;

namespace Scriptlift
{
    /// <summary>The native code of some scripts, from <c>aot-compile</c> or from <see cref="Compile"/>.</summary>
    /// <remarks>
    /// Its code runs with all the rights of the process, and its checksum detects only damage. So use no file that a
    /// stranger could have written.
    /// </remarks>
    public sealed unsafe class ObjectFile : IDisposable
    {
        private readonly NativeHandle<sl_object_file> handle;

        private ObjectFile(sl_object_file* file) =>
            handle = new NativeHandle<sl_object_file>(file, pointer => sl_object_file_free((sl_object_file*)pointer));

        /// <summary>
        /// Loads the object file at a path. The file must not be written in place while it is in use.
        /// </summary>
        public static ObjectFile Open(string path)
        {
            sl_object_file* file;
            Errors.Check(sl_object_file_open(Scratch.Start().Name(path, Encoding.UTF8), &file));
            return new ObjectFile(file);
        }

        /// <summary>Loads an object file from its bytes. All the bytes are checked, and the code is copied.</summary>
        public static ObjectFile Load(ReadOnlySpan<byte> bytes)
        {
            sl_object_file* file;
            fixed (byte* data = Spans.Readable(bytes))
            {
                Errors.Check(sl_object_file_load(new sl_bytes { data = data, size = (nuint)bytes.Length }, &file));
            }
            return new ObjectFile(file);
        }

        /// <summary>
        /// Wraps an object file that is linked into the program, given the address of its exported symbol.
        /// </summary>
        public static ObjectFile Linked(IntPtr descriptor)
        {
            sl_object_file* file;
            Errors.Check(sl_object_file_link((void*)descriptor, &file));
            return new ObjectFile(file);
        }

        /// <summary>Compiles modules to the bytes of an object file, for this system or for a target triple.</summary>
        public static byte[] Compile(IEnumerable<Module> modules, string? target = null)
        {
            byte* triple = target == null ? null : Scratch.Start().Name(target, Encoding.UTF8);
            var options = new sl_build_options { target = triple };
            sl_builder* builder;
            Errors.Check(sl_builder_new(&options, &builder));
            try
            {
                foreach (Module module in modules)
                {
                    using Lease<sl_module> lease = module.Lease();
                    Errors.Check(sl_builder_add(builder, Scratch.Start().Name("script", Encoding.UTF8), lease,
                        IntPtr.Zero, default));
                }
            }
            catch
            {
                sl_builder_free(builder);
                throw;
            }
            sl_pack pack;
            Errors.Check(sl_builder_finish(builder, &pack));
            return Copy.View(pack.file).ToArray();
        }

        /// <summary>Returns whether the file was compiled from exactly the scripts of a module.</summary>
        public bool Holds(Module module)
        {
            using Lease<sl_object_file> file = Lease();
            using Lease<sl_module> lease = module.Lease();
            byte holds;
            Errors.Check(sl_object_file_holds(file, lease, &holds, null));
            return holds != 0;
        }

        /// <summary>Frees the code, once no module needs it.</summary>
        public void Dispose() => handle.Dispose();

        internal Lease<sl_object_file> Lease() => handle.Lease();
    }
}
