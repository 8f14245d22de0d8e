using System;
using System.Text;
using Scriptlift.Interop;

namespace Scriptlift.Internal
{
    /// <summary>
    /// A reusable array for the text that comes from C. A <see cref="ScriptText"/> refers to a part of it, so no span
    /// that a host holds ever leads to native memory that has been freed.
    /// </summary>
    internal sealed class TextBuffer
    {
        private byte[] bytes = Array.Empty<byte>();
        private int used;

        public TextBuffer(Encoding encoding) => Encoding = encoding;

        /// <summary>The encoding of the scripts' text.</summary>
        public Encoding Encoding { get; }

        /// <summary>
        /// A number that changes whenever the buffer is cleared, so that older text is known to be stale.
        /// </summary>
        public int Generation { get; private set; }

        public ScriptText Add(sl_bytes text)
        {
            ReadOnlySpan<byte> source = Copy.View(text);
            if (source.Length > bytes.Length - used)
            {
                Array.Resize(ref bytes, Math.Max(2 * bytes.Length, checked(used + source.Length)));
            }
            source.CopyTo(bytes.AsSpan(used));
            used += source.Length;
            return new ScriptText(this, used - source.Length, source.Length, Generation);
        }

        public ReadOnlySpan<byte> Get(int start, int length) => bytes.AsSpan(start, length);

        public void Clear()
        {
            used = 0;
            Generation++;
        }
    }

    /// <summary>
    /// A machine's buffers for the text that its callbacks receive. Each callback in progress has one.
    /// </summary>
    internal sealed class TextBuffers
    {
        private TextBuffer[] buffers = Array.Empty<TextBuffer>();
        private int depth;

        public TextBuffers(Encoding encoding) => Encoding = encoding;

        /// <summary>The encoding of the scripts' text.</summary>
        public Encoding Encoding { get; }

        /// <summary>Takes a buffer for a callback. Disposing the result gives it back.</summary>
        public Scope Enter()
        {
            if (depth == buffers.Length)
            {
                Array.Resize(ref buffers, depth + 1);
                buffers[depth] = new TextBuffer(Encoding);
            }
            return new Scope(this, buffers[depth++]);
        }

        /// <summary>The buffer of one callback, which is cleared when this is disposed.</summary>
        public readonly ref struct Scope
        {
            private readonly TextBuffers owner;

            public Scope(TextBuffers owner, TextBuffer buffer)
            {
                this.owner = owner;
                Buffer = buffer;
            }

            public TextBuffer Buffer { get; }

            public void Dispose()
            {
                Buffer.Clear();
                owner.depth--;
            }
        }
    }
}
