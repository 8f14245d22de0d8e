using System;
using Scriptlift.Internal;

namespace Scriptlift
{
    /// <summary>A script's text, as bytes that the host borrows. Getting one allocates nothing.</summary>
    /// <remarks>
    /// Text that a callback is given lasts until the callback returns. Text that a method returns lasts until the same
    /// machine next returns a value. Using it after that throws.
    /// </remarks>
    public readonly struct ScriptText
    {
        internal ScriptText(TextBuffer buffer, int start, int length, int generation)
        {
            Buffer = buffer;
            Start = start;
            Length = length;
            Generation = generation;
        }

        /// <summary>The number of bytes.</summary>
        public int Length { get; }

        /// <summary>The bytes, in the module's encoding.</summary>
        public ReadOnlySpan<byte> Span
        {
            get
            {
                if (Buffer == null)
                {
                    return default;
                }
                if (Buffer.Generation != Generation)
                {
                    throw new InvalidOperationException("This text has been given back. To keep text, call ToString in time.");
                }
                return Buffer.Get(Start, Length);
            }
        }

        internal TextBuffer? Buffer { get; }

        internal int Start { get; }

        internal int Generation { get; }

        /// <summary>Decodes the text into a new string.</summary>
        public override string ToString() => Buffer == null ? "" : Buffer.Encoding.GetString(Span);
    }
}
