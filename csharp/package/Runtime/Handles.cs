using System;

namespace Scriptlift
{
    /// <summary>
    /// An object of a machine. The default value is null. In Pathologic its handle is a number that the host
    /// chooses.
    /// </summary>
    public readonly struct ScriptObject : IEquatable<ScriptObject>
    {
        /// <summary>Wraps a handle of the C interface.</summary>
        public ScriptObject(ulong handle) => Handle = handle;

        /// <summary>The handle that the C interface uses.</summary>
        public ulong Handle { get; }

        /// <summary>Whether this is the null object.</summary>
        public bool IsNull => Handle == 0;

        /// <summary>Returns whether two values have the same handle.</summary>
        public static bool operator ==(ScriptObject left, ScriptObject right) => left.Handle == right.Handle;

        /// <summary>Returns whether two values have different handles.</summary>
        public static bool operator !=(ScriptObject left, ScriptObject right) => left.Handle != right.Handle;

        /// <inheritdoc/>
        public bool Equals(ScriptObject other) => this == other;

        /// <inheritdoc/>
        public override bool Equals(object? obj) => obj is ScriptObject other && this == other;

        /// <inheritdoc/>
        public override int GetHashCode() => Handle.GetHashCode();
    }

    /// <summary>An array of a GSC machine.</summary>
    public readonly struct ScriptArray : IEquatable<ScriptArray>
    {
        /// <summary>Wraps a handle of the C interface.</summary>
        public ScriptArray(ulong handle) => Handle = handle;

        /// <summary>The handle that the C interface uses.</summary>
        public ulong Handle { get; }

        /// <summary>Returns whether two values have the same handle.</summary>
        public static bool operator ==(ScriptArray left, ScriptArray right) => left.Handle == right.Handle;

        /// <summary>Returns whether two values have different handles.</summary>
        public static bool operator !=(ScriptArray left, ScriptArray right) => left.Handle != right.Handle;

        /// <inheritdoc/>
        public bool Equals(ScriptArray other) => this == other;

        /// <inheritdoc/>
        public override bool Equals(object? obj) => obj is ScriptArray other && this == other;

        /// <inheritdoc/>
        public override int GetHashCode() => Handle.GetHashCode();
    }

    /// <summary>A function of a Daedalus or GSC module. In Daedalus its handle is its symbol's index.</summary>
    public readonly struct ScriptFunction : IEquatable<ScriptFunction>
    {
        /// <summary>Wraps a handle of the C interface.</summary>
        public ScriptFunction(ulong handle) => Handle = handle;

        /// <summary>The handle that the C interface uses.</summary>
        public ulong Handle { get; }

        /// <summary>Returns whether two values have the same handle.</summary>
        public static bool operator ==(ScriptFunction left, ScriptFunction right) => left.Handle == right.Handle;

        /// <summary>Returns whether two values have different handles.</summary>
        public static bool operator !=(ScriptFunction left, ScriptFunction right) => left.Handle != right.Handle;

        /// <inheritdoc/>
        public bool Equals(ScriptFunction other) => this == other;

        /// <inheritdoc/>
        public override bool Equals(object? obj) => obj is ScriptFunction other && this == other;

        /// <inheritdoc/>
        public override int GetHashCode() => Handle.GetHashCode();
    }

    /// <summary>One running script of an Interstate '76, Pathologic or PxdScript machine.</summary>
    public readonly struct Instance : IEquatable<Instance>
    {
        /// <summary>Wraps a handle of the C interface.</summary>
        public Instance(ulong handle) => Handle = handle;

        /// <summary>The handle that the C interface uses.</summary>
        public ulong Handle { get; }

        /// <summary>Returns whether two values have the same handle.</summary>
        public static bool operator ==(Instance left, Instance right) => left.Handle == right.Handle;

        /// <summary>Returns whether two values have different handles.</summary>
        public static bool operator !=(Instance left, Instance right) => left.Handle != right.Handle;

        /// <inheritdoc/>
        public bool Equals(Instance other) => this == other;

        /// <inheritdoc/>
        public override bool Equals(object? obj) => obj is Instance other && this == other;

        /// <inheritdoc/>
        public override int GetHashCode() => Handle.GetHashCode();
    }
}
