using System;
using System.Numerics;
using System.Text;
using Scriptlift.Interop;

namespace Scriptlift.Internal
{
    /// <summary>Converts one type of a typed delegate's parameters and results, without boxing.</summary>
    internal abstract unsafe class Converter<T>
    {
        /// <summary>The type's letter in a signature.</summary>
        public abstract string Letter { get; }

        public abstract T Read(sl_untagged* argument, TextBuffer texts);

        public abstract void Write(T value, sl_untagged* result, Encoding encoding);
    }

    /// <summary>
    /// The converters of all the supported types. None is created by reflection, so IL2CPP compiles them all.
    /// </summary>
    internal static unsafe class Converter
    {
        private static readonly object[] all =
        {
            new OfBool(), new OfInt(), new OfFloat(), new OfVector(), new OfString(), new OfText(), new OfBytes(),
            new OfObject(), new OfArray(), new OfFunction(),
        };

        public static Converter<T> Of<T>()
        {
            foreach (object candidate in all)
            {
                if (candidate is Converter<T> converter)
                {
                    return converter;
                }
            }
            throw new NotSupportedException($"A typed host function cannot take or return a {typeof(T)}.");
        }

        private sealed class OfBool : Converter<bool>
        {
            public override string Letter => "b";
            public override bool Read(sl_untagged* argument, TextBuffer texts) => argument->integer != 0;
            public override void Write(bool value, sl_untagged* result, Encoding encoding) =>
                result->integer = value ? 1 : 0;
        }

        private sealed class OfInt : Converter<int>
        {
            public override string Letter => "i";
            public override int Read(sl_untagged* argument, TextBuffer texts) => argument->integer;
            public override void Write(int value, sl_untagged* result, Encoding encoding) => result->integer = value;
        }

        private sealed class OfFloat : Converter<float>
        {
            public override string Letter => "f";
            public override float Read(sl_untagged* argument, TextBuffer texts) => argument->real;
            public override void Write(float value, sl_untagged* result, Encoding encoding) => result->real = value;
        }

        private sealed class OfVector : Converter<Vector3>
        {
            public override string Letter => "v";
            public override Vector3 Read(sl_untagged* argument, TextBuffer texts) => *(Vector3*)argument->vector;
            public override void Write(Vector3 value, sl_untagged* result, Encoding encoding) =>
                *(Vector3*)result->vector = value;
        }

        private sealed class OfString : Converter<string>
        {
            public override string Letter => "s";
            public override string Read(sl_untagged* argument, TextBuffer texts) =>
                Copy.Text(argument->text, texts.Encoding);
            public override void Write(string value, sl_untagged* result, Encoding encoding) =>
                result->text = Scratch.Start().Text(value ?? "", encoding);
        }

        private sealed class OfText : Converter<ScriptText>
        {
            public override string Letter => "s";
            public override ScriptText Read(sl_untagged* argument, TextBuffer texts) => texts.Add(argument->text);
            public override void Write(ScriptText value, sl_untagged* result, Encoding encoding) =>
                result->text = Scratch.Start().Bytes(value.Span);
        }

        private sealed class OfBytes : Converter<ArraySegment<byte>>
        {
            public override string Letter => "s";
            public override ArraySegment<byte> Read(sl_untagged* argument, TextBuffer texts) =>
                Copy.View(argument->text).ToArray();
            public override void Write(ArraySegment<byte> value, sl_untagged* result, Encoding encoding) =>
                result->text = Scratch.Start().Bytes(value);
        }

        private sealed class OfObject : Converter<ScriptObject>
        {
            public override string Letter => "o";
            public override ScriptObject Read(sl_untagged* argument, TextBuffer texts) =>
                new ScriptObject(argument->handle);
            public override void Write(ScriptObject value, sl_untagged* result, Encoding encoding) =>
                result->handle = value.Handle;
        }

        private sealed class OfArray : Converter<ScriptArray>
        {
            public override string Letter => "a";
            public override ScriptArray Read(sl_untagged* argument, TextBuffer texts) =>
                new ScriptArray(argument->handle);
            public override void Write(ScriptArray value, sl_untagged* result, Encoding encoding) =>
                result->handle = value.Handle;
        }

        private sealed class OfFunction : Converter<ScriptFunction>
        {
            public override string Letter => "F";
            public override ScriptFunction Read(sl_untagged* argument, TextBuffer texts) =>
                new ScriptFunction(argument->handle);
            public override void Write(ScriptFunction value, sl_untagged* result, Encoding encoding) =>
                result->handle = value.Handle;
        }
    }
}
