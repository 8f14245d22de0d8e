using System;
using System.Runtime.InteropServices;

namespace Scriptlift.Internal
{
    /// <summary>
    /// A workaround for Debian's Mono. It declares the indexer and the pinning method of
    /// <see cref="ReadOnlySpan{T}"/> differently from .NET Standard, so a call of either fails there. The library
    /// uses those of <see cref="Span{T}"/>.
    /// </summary>
    internal static class Spans
    {
        /// <summary>Returns the same items in a span that can be indexed and pinned. It must not be written.</summary>
        public static Span<T> Readable<T>(ReadOnlySpan<T> items) =>
            MemoryMarshal.CreateSpan(ref MemoryMarshal.GetReference(items), items.Length);
    }
}
