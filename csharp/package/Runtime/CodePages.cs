using System;
using System.Collections.Generic;
using System.Text;
using Scriptlift.Internal;
using Scriptlift.Interop;
using static Scriptlift.Interop.Native;

namespace Scriptlift
{
    /// <summary>
    /// The Windows code pages that scripts are written in. .NET and Unity's players lack them by default, so the
    /// tables come from the C library. Encoding a character that a code page lacks throws.
    /// </summary>
    public static class CodePages
    {
        /// <summary>Code page 1250, for Polish and Czech.</summary>
        public static Encoding Windows1250 { get; } = new SingleByteEncoding(1250);

        /// <summary>Code page 1251, for Russian.</summary>
        public static Encoding Windows1251 { get; } = new SingleByteEncoding(1251);

        /// <summary>Code page 1252, for English and German.</summary>
        public static Encoding Windows1252 { get; } = new SingleByteEncoding(1252);

        private sealed unsafe class SingleByteEncoding : Encoding
        {
            private const int Characters = 256;

            private readonly string characters;
            private readonly Dictionary<char, byte> bytesOfCharacters = new Dictionary<char, byte>();

            public SingleByteEncoding(int codePage) : base(codePage)
            {
                byte* all = stackalloc byte[Characters];
                for (int value = 0; value < Characters; value++)
                {
                    all[value] = (byte)value;
                }
                sl_bytes utf8;
                Errors.Check(sl_decode(new sl_bytes { data = all, size = Characters }, (uint)codePage, &utf8));
                characters = Copy.Message(utf8);
                for (int value = 0; value < Characters; value++)
                {
                    bytesOfCharacters[characters[value]] = (byte)value;
                }
            }

            public override int GetMaxByteCount(int charCount) => charCount;

            public override int GetMaxCharCount(int byteCount) => byteCount;

            public override int GetByteCount(char[] chars, int index, int count) => count;

            public override int GetCharCount(byte[] bytes, int index, int count) => count;

            public override int GetBytes(char[] chars, int charIndex, int charCount, byte[] bytes, int byteIndex) =>
                GetBytes(chars.AsSpan(charIndex, charCount), bytes.AsSpan(byteIndex));

            public override int GetBytes(ReadOnlySpan<char> chars, Span<byte> bytes)
            {
                for (int index = 0; index < chars.Length; index++)
                {
                    char character = Spans.Readable(chars)[index];
                    if (character < 0x80)
                    {
                        bytes[index] = (byte)character;
                    }
                    else if (!bytesOfCharacters.TryGetValue(character, out bytes[index]))
                    {
                        throw new EncoderFallbackException($"Code page {CodePage} lacks U+{(int)character:X4}.");
                    }
                }
                return chars.Length;
            }

            public override int GetChars(byte[] bytes, int byteIndex, int byteCount, char[] chars, int charIndex) =>
                GetChars(bytes.AsSpan(byteIndex, byteCount), chars.AsSpan(charIndex));

            public override int GetChars(ReadOnlySpan<byte> bytes, Span<char> chars)
            {
                for (int index = 0; index < bytes.Length; index++)
                {
                    chars[index] = characters[Spans.Readable(bytes)[index]];
                }
                return bytes.Length;
            }
        }
    }
}
