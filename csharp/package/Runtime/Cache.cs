using System;
using System.Text;
using Scriptlift.Internal;
using Scriptlift.Interop;
using static Scriptlift.Interop.Native;

namespace Scriptlift
{
    /// <summary>
    /// A folder of object files that is filled automatically, so that scripts run as native code from the game's
    /// second start on.
    /// </summary>
    /// <remarks>Its files are run as native code, so nobody but the player must be able to write there.</remarks>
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

        /// <summary>
        /// Waits until the cache has finished compiling, and throws the first error in writing its files.
        /// </summary>
        public void Wait()
        {
            using Lease<sl_cache> cache = Lease();
            Errors.Check(sl_cache_wait(cache));
        }

        /// <summary>Returns a message for each file that has been rejected since the last call, for a log.</summary>
        public string[] TakeRefusals()
        {
            using Lease<sl_cache> cache = Lease();
            sl_list_sl_bytes messages;
            Errors.Check(sl_cache_take_refusals(cache, &messages));
            return Copy.Texts(messages, Encoding.UTF8);
        }

        /// <summary>
        /// Releases the cache. Code that has not been compiled when the cache's last user is freed is abandoned.
        /// </summary>
        public void Dispose() => handle.Dispose();

        internal Lease<sl_cache> Lease() => handle.Lease();
    }
}
