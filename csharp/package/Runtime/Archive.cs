using System;
using System.Text;
using Scriptlift.Internal;
using Scriptlift.Interop;
using static Scriptlift.Interop.Native;

namespace Scriptlift
{
    /// <summary>A game's archive, from which its scripts can be read.</summary>
    public abstract unsafe class Archive : IDisposable
    {
        private readonly Encoding encoding;

        private Archive(Encoding encoding) => this.encoding = encoding;

        /// <summary>
        /// Opens a Gothic <c>.vdf</c> or <c>.mod</c> archive, which may be one that Union has compressed.
        /// </summary>
        public static Archive OpenGothic(string path, Config? config = null) =>
            new Gothic(path, config ?? new Config());

        /// <summary>
        /// Opens a Pathologic <c>.vfs</c> archive. Loose files in the folder beside it take precedence over its
        /// own.
        /// </summary>
        public static Archive OpenPathologic(string path, Config? config = null) =>
            new Pathologic(path, config ?? new Config());

        /// <summary>Returns the names of the archive's files, each with its folders.</summary>
        public string[] GetNames() => Copy.Texts(ListNames(), encoding);

        /// <summary>Reads a file. The name may be in any letter case, and with either slash.</summary>
        public byte[] Read(string name) => Copy.View(ReadFile(Scratch.Start().Name(name, encoding))).ToArray();

        /// <summary>Closes the archive.</summary>
        public abstract void Dispose();

        private protected abstract sl_list_sl_bytes ListNames();

        private protected abstract sl_bytes ReadFile(byte* name);

        private sealed class Gothic : Archive
        {
            private readonly NativeHandle<sl_daedalus_pack> handle;

            public Gothic(string path, Config config) : base(config.Encoding)
            {
                using NativeHandle<sl_config> settings = config.ToNative();
                using Lease<sl_config> lease = settings.Lease();
                sl_daedalus_pack* pack;
                Errors.Check(sl_daedalus_pack_open(lease, Scratch.Start().Name(path, Encoding.UTF8), &pack));
                handle = new NativeHandle<sl_daedalus_pack>(pack,
                    pointer => sl_daedalus_pack_free((sl_daedalus_pack*)pointer));
            }

            public override void Dispose() => handle.Dispose();

            private protected override sl_list_sl_bytes ListNames()
            {
                using Lease<sl_daedalus_pack> pack = handle.Lease();
                sl_list_sl_bytes names;
                Errors.Check(sl_daedalus_pack_names(pack, &names));
                return names;
            }

            private protected override sl_bytes ReadFile(byte* name)
            {
                using Lease<sl_daedalus_pack> pack = handle.Lease();
                sl_bytes file;
                Errors.Check(sl_daedalus_pack_read(pack, name, &file));
                return file;
            }
        }

        private sealed class Pathologic : Archive
        {
            private readonly NativeHandle<sl_pathologic_pack> handle;

            public Pathologic(string path, Config config) : base(config.Encoding)
            {
                using NativeHandle<sl_config> settings = config.ToNative();
                using Lease<sl_config> lease = settings.Lease();
                sl_pathologic_pack* pack;
                Errors.Check(sl_pathologic_pack_open(lease, Scratch.Start().Name(path, Encoding.UTF8), &pack));
                handle = new NativeHandle<sl_pathologic_pack>(pack,
                    pointer => sl_pathologic_pack_free((sl_pathologic_pack*)pointer));
            }

            public override void Dispose() => handle.Dispose();

            private protected override sl_list_sl_bytes ListNames()
            {
                using Lease<sl_pathologic_pack> pack = handle.Lease();
                sl_list_sl_bytes names;
                Errors.Check(sl_pathologic_pack_names(pack, &names));
                return names;
            }

            private protected override sl_bytes ReadFile(byte* name)
            {
                using Lease<sl_pathologic_pack> pack = handle.Lease();
                sl_bytes file;
                Errors.Check(sl_pathologic_pack_read(pack, name, &file));
                return file;
            }
        }
    }
}
