using System.Collections.Generic;
using System.Text;
using Scriptlift.Internal;
using Scriptlift.Interop;
using static Scriptlift.Interop.Native;

namespace Scriptlift
{
    /// <summary>
    /// How scripts become modules. Changing it has no effect on the modules that have been made with it.
    /// </summary>
    public sealed unsafe class Config
    {
        /// <summary>When scripts are compiled.</summary>
        public Engine Engine { get; set; } = Engine.Auto;

        /// <summary>
        /// The calls, returns and loop iterations that make a function hot. If it is null, the compiler weighs each
        /// function's cost against its use.
        /// </summary>
        public uint? HotThreshold { get; set; }

        /// <summary>Whether hot functions are compiled on another thread.</summary>
        public bool Background { get; set; } = true;

        /// <summary>
        /// Whether machines count each function's instructions, for <see cref="Machine.GetProfile"/>.
        /// </summary>
        public bool Profile { get; set; }

        /// <summary>The encoding of the scripts' text and names. Pathologic's is always UTF-8.</summary>
        public Encoding Encoding { get; set; } = CodePages.Windows1252;

        /// <summary>The limits on loading that differ from the defaults.</summary>
        public IDictionary<LoadLimit, uint> Limits { get; } = new Dictionary<LoadLimit, uint>();

        /// <summary>Object files. A script that one of them holds is native from the start.</summary>
        public IList<ObjectFile> ObjectFiles { get; } = new List<ObjectFile>();

        /// <summary>A cache, for the scripts that no object file holds.</summary>
        public Cache? Cache { get; set; }

        /// <summary>Makes C's form of the settings, which the caller disposes.</summary>
        internal NativeHandle<sl_config> ToNative()
        {
            sl_config* config;
            Errors.Check(sl_config_new(&config));
            var handle = new NativeHandle<sl_config>(config, pointer => sl_config_free((sl_config*)pointer));
            using Lease<sl_config> lease = handle.Lease();
            Errors.Check(sl_config_set(lease, SL_ENGINE, (uint)Engine));
            Errors.Check(sl_config_set(lease, SL_BACKGROUND, Background ? 1u : 0u));
            Errors.Check(sl_config_set(lease, SL_PROFILE, Profile ? 1u : 0u));
            if (HotThreshold is uint threshold)
            {
                Errors.Check(sl_config_set(lease, SL_HOT_THRESHOLD, threshold));
            }
            foreach ((LoadLimit limit, uint most) in Limits)
            {
                Errors.Check(sl_config_set(lease, (uint)limit, most));
            }
            foreach (ObjectFile file in ObjectFiles)
            {
                using Lease<sl_object_file> objectFile = file.Lease();
                Errors.Check(sl_config_add_object_file(lease, objectFile));
            }
            if (Cache != null)
            {
                using Lease<sl_cache> cache = Cache.Lease();
                Errors.Check(sl_config_set_cache(lease, cache));
            }
            return handle;
        }
    }
}
