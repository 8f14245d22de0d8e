using System;
using System.Text;
using Scriptlift.Internal;
using Scriptlift.Interop;
using static Scriptlift.Interop.Native;

namespace Scriptlift
{
    /// <summary>
    /// A folder of object files that fills by itself, so that scripts are native from the second start on.
    /// </summary>
    /// <remarks>Its files are run as native code, so only the player may be able to write there.</remarks>
    public sealed unsafe class Cache : IDisposable
    {
        private readonly NativeHandle<sl_cache> handle;

        /// <summary>
        /// Creates a cache in a folder, which is made when it is first written. The default size is 256 MiB.
        /// </summary>
        public Cache(string folder, ulong? maxBytes = null)
        {
            byte* path = Scratch.Start().Name(folder, Encoding.UTF8);
            sl_cache* cache;
            Errors.Check(maxBytes is ulong most
                ? sl_cache_new_with_max_bytes(path, most, &cache)
                : sl_cache_new(path, &cache));
            handle = new NativeHandle<sl_cache>(cache, pointer => sl_cache_free((sl_cache*)pointer));
        }

        /// <summary>Waits for all that is being compiled, and throws the first error in writing it.</summary>
        public void Wait()
        {
            using Lease<sl_cache> cache = Lease();
            Errors.Check(sl_cache_wait(cache));
        }

        /// <summary>Returns a message for each file that has been refused since the last call, for a log.</summary>
        public string[] TakeRefusals()
        {
            using Lease<sl_cache> cache = Lease();
            sl_list_sl_bytes messages;
            Errors.Check(sl_cache_take_refusals(cache, &messages));
            return Copy.Texts(messages, Encoding.UTF8);
        }

        /// <summary>Lets go of the cache. What has not been compiled when its last user goes is abandoned.</summary>
        public void Dispose() => handle.Dispose();

        internal Lease<sl_cache> Lease() => handle.Lease();
    }
}
