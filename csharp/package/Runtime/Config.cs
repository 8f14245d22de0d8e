using System.Collections.Generic;
using System.Text;
using Scriptlift.Internal;
using Scriptlift.Interop;
using static Scriptlift.Interop.Native;

namespace Scriptlift
{
    /// <summary>
    /// The settings for loading and compiling scripts. Changing them does not affect the modules that have already
    /// been created.
    /// </summary>
    public sealed unsafe class Config
    {
        /// <summary>The engine, which decides when scripts are compiled.</summary>
        public Engine Engine { get; set; } = Engine.Auto;

        /// <summary>
        /// The number of calls, returns and loop iterations that makes a function hot. If it is null, the compiler
        /// weighs the cost of compiling each function against its use.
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

        /// <summary>The object files to use. A script whose code is in one of them is native from the start.</summary>
        public IList<ObjectFile> ObjectFiles { get; } = new List<ObjectFile>();

        /// <summary>The cache for the scripts whose code is in none of the object files, or null.</summary>
        public Cache? Cache { get; set; }

        /// <summary>Creates an <c>sl_config</c> with these settings. The caller must dispose it.</summary>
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
