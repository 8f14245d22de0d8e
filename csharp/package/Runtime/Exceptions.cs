using System;

namespace Scriptlift
{
    /// <summary>A call into scriptlift has failed. For a script's fault, the message has the stack trace.</summary>
    public sealed class ScriptliftException : Exception
    {
        internal ScriptliftException(ErrorKind kind, string message, Fault? fault) : base(message)
        {
            Kind = kind;
            Fault = fault;
        }

        /// <summary>Why the call has failed.</summary>
        public ErrorKind Kind { get; }

        /// <summary>The script's fault, or null if the error has another cause.</summary>
        public Fault? Fault { get; }
    }

    /// <summary>
    /// Thrown by a host function, this becomes a fault of the calling script, and the error policy decides. Any other
    /// exception ends the host's call at once, and comes out of it.
    /// </summary>
    public class HostException : Exception
    {
        /// <summary>Makes one whose message becomes the fault's <see cref="Fault.HostError"/>.</summary>
        public HostException(string message) : base(message)
        {
        }
    }
}
