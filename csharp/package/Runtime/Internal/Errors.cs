using System;
using System.Runtime.ExceptionServices;
using System.Text;
using static Scriptlift.Interop.Native;

namespace Scriptlift.Internal
{
    /// <summary>
    /// Turns C's statuses into exceptions, and carries a callback's exception past the native frames.
    /// </summary>
    internal static unsafe class Errors
    {
        [ThreadStatic]
        private static ExceptionDispatchInfo? inFlight;

        /// <summary>
        /// Throws unless a call has succeeded. A script's names in a fault are in <paramref name="encoding"/>.
        /// </summary>
        public static void Check(int status, Encoding? encoding = null)
        {
            if (status != SL_OK)
            {
                Throw(status, encoding ?? Encoding.UTF8);
            }
        }

        /// <summary>
        /// Returns true for success, and false for a name that does not exist. Throws any other error.
        /// </summary>
        public static bool WasFound(int status)
        {
            if (status == SL_ERROR_NOT_FOUND)
            {
                return false;
            }
            Check(status);
            return true;
        }

        /// <summary>Returns the status with which a trampoline reports an exception that it has caught.</summary>
        public static int Carry(Exception exception)
        {
            if (exception is HostException)
            {
                return sl_fail(Scratch.Start().Name(exception.Message.Replace('\0', ' '), Encoding.UTF8));
            }
            inFlight = ExceptionDispatchInfo.Capture(exception);
            return SL_ERROR_ABORTED;
        }

        private static void Throw(int status, Encoding encoding)
        {
            if (status == SL_ERROR_ABORTED && inFlight is ExceptionDispatchInfo carried)
            {
                inFlight = null;
                carried.Throw();
            }
            Fault? fault = status == SL_ERROR_FAULT && sl_last_fault() != null
                ? new Fault(*sl_last_fault(), encoding)
                : null;
            throw new ScriptliftException((ErrorKind)status, Copy.Terminated(sl_last_error()), fault);
        }
    }
}
