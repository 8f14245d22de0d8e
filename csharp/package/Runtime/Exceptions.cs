using System;

namespace Scriptlift
{
    /// <summary>
    /// The exception for a failed call into scriptlift. For a script's fault, the message has the stack trace.
    /// </summary>
    public sealed class ScriptliftException : Exception
    {
        internal ScriptliftException(ErrorKind kind, string message, Fault? fault) : base(message)
        {
            Kind = kind;
            Fault = fault;
        }

        /// <summary>The reason why the call has failed.</summary>
        public ErrorKind Kind { get; }

        /// <summary>The script's fault, or null if the error has another cause.</summary>
        public Fault? Fault { get; }
    }

    /// <summary>
    /// The exception that a host function throws to make the calling script fault. The error policy then decides
    /// how the script recovers. Any other exception ends the host's call at once, and is rethrown from that call.
    /// </summary>
    public class HostException : Exception
    {
        /// <summary>Creates an exception whose message becomes the fault's <see cref="Fault.HostError"/>.</summary>
        public HostException(string message) : base(message)
        {
        }
    }
}
