using static Scriptlift.Interop.Native;

namespace Scriptlift
{
    /// <summary>A script VM.</summary>
    public enum Vm
    {
        /// <summary>The VM of Gothic 1 and 2.</summary>
        Daedalus = SL_DAEDALUS,

        /// <summary>The VM of Black Ops 2.</summary>
        Gsc = SL_GSC,

        /// <summary>The VM of Interstate '76.</summary>
        I76 = SL_I76,

        /// <summary>The VM of Pathologic.</summary>
        Pathologic = SL_PATHOLOGIC,

        /// <summary>The VM of PxdScript.</summary>
        Pxd = SL_PXD,
    }

    /// <summary>An engine, which decides when scripts are compiled. Scripts behave the same under each.</summary>
    public enum Engine
    {
        /// <summary>Compiles the functions that are hot.</summary>
        Auto = SL_ENGINE_AUTO,

        /// <summary>Interprets every function that no object file has, and generates no code.</summary>
        Interpreter = SL_ENGINE_INTERPRETER,

        /// <summary>Compiles each function before it first runs.</summary>
        Jit = SL_ENGINE_JIT,
    }

    /// <summary>A limit on what is loaded or compiled. docs/limits.md has the defaults.</summary>
    public enum LoadLimit
    {
        /// <summary>The most instructions in a function that is compiled.</summary>
        LargestFunction = SL_LARGEST_FUNCTION,

        /// <summary>The greatest size of a script file, in bytes.</summary>
        FileBytes = SL_FILE_BYTES,

        /// <summary>The most functions in one file.</summary>
        Functions = SL_FUNCTIONS,

        /// <summary>The greatest depth to which an archive's folders nest.</summary>
        ArchiveDepth = SL_ARCHIVE_DEPTH,

        /// <summary>The most files and folders in an archive.</summary>
        ArchiveEntries = SL_ARCHIVE_ENTRIES,

        /// <summary>
        /// The most instructions in a GSC or Pathologic file, and the most constants in a PxdScript file.
        /// </summary>
        Items = SL_ITEMS,
    }

    /// <summary>A limit on what running scripts may use. docs/limits.md has the defaults.</summary>
    public enum Limit
    {
        /// <summary>
        /// The most instructions that one run may start. A run is one call from the host into scripts.
        /// </summary>
        Budget = SL_LIMIT_BUDGET,

        /// <summary>The most script calls that may be active at once.</summary>
        CallDepth = SL_LIMIT_CALL_DEPTH,

        /// <summary>The most slots on one script's stack.</summary>
        StackSlots = SL_LIMIT_STACK_SLOTS,

        /// <summary>The most runs that may be active at once, each started by a callback of the one before.</summary>
        Nesting = SL_LIMIT_NESTING,

        /// <summary>The most instances or GSC threads that may exist at once.</summary>
        Instances = SL_LIMIT_INSTANCES,

        /// <summary>The greatest length of one string, in bytes.</summary>
        StringBytes = SL_LIMIT_STRING_BYTES,

        /// <summary>The greatest total size of all strings and objects, in bytes.</summary>
        HeapBytes = SL_LIMIT_HEAP_BYTES,

        /// <summary>The most bytes of native stack that compiled calls may use.</summary>
        NativeStackBytes = SL_LIMIT_NATIVE_STACK_BYTES,

        /// <summary>
        /// In a VM with turns, the most work that one call from the host may do beyond what one budget allows. Work
        /// is a second counter, for operations that take much longer than one instruction.
        /// </summary>
        Work = SL_LIMIT_WORK,
    }

    /// <summary>An option of a machine. A boolean option is 0 or 1. Each VM's page in the manual says more.</summary>
    public enum Option
    {
        /// <summary>Whether scripts stop for the debugger before every instruction.</summary>
        Stepping = SL_STEPPING,

        /// <summary>
        /// What happens when a script uses a member of null. It gets a default value (0), gets a default value and
        /// the access is logged (1), or faults (2).
        /// </summary>
        DaedalusNullPolicy = SL_DAEDALUS_NULL_POLICY,

        /// <summary>Whether scripts may write to constants.</summary>
        DaedalusIgnoreConst = SL_DAEDALUS_IGNORE_CONST,

        /// <summary>
        /// Whether a function may return after it has popped stack entries that belong to its callers.
        /// </summary>
        DaedalusAllowUnderflow = SL_DAEDALUS_ALLOW_UNDERFLOW,

        /// <summary>The most backward jumps that are allowed before game time passes.</summary>
        GscLoopGuard = SL_GSC_LOOP_GUARD,

        /// <summary>The number of ticks in a second.</summary>
        GscTickRate = SL_GSC_TICK_RATE,

        /// <summary>The state of the scripts' random generator.</summary>
        GscSeed = SL_GSC_SEED,

        /// <summary>Whether a turn that uses up its budget continues in the next frame, instead of faulting.</summary>
        I76WatchdogSuspends = SL_I76_WATCHDOG_SUSPENDS,

        /// <summary>Whether a fault ends the frame, so that the remaining instances lose their turns.</summary>
        I76FaultEndsFrame = SL_I76_FAULT_ENDS_FRAME,

        /// <summary>Whether <c>dec</c> adds 1, as in the 1997 release.</summary>
        I76DecAdds = SL_I76_DEC_ADDS,

        /// <summary>The seed of the built-in generator behind <c>rand</c>.</summary>
        I76Seed = SL_I76_SEED,

        /// <summary>The number of instructions in a turn.</summary>
        PxdTurnLength = SL_PXD_TURN_LENGTH,
    }

    /// <summary>An error policy's decision on how a script recovers from a fault.</summary>
    public enum Recovery
    {
        /// <summary>The script that has faulted stops.</summary>
        Fail = SL_FAIL,

        /// <summary>The function that has faulted returns.</summary>
        Return = SL_RETURN,

        /// <summary>The script continues, with a default value in place of any result.</summary>
        Continue = SL_CONTINUE,
    }

    /// <summary>The scheduling state of an instance or a GSC thread.</summary>
    public enum RunState
    {
        /// <summary>The script is ready, and runs in its next turn.</summary>
        Ready = SL_READY,

        /// <summary>The script waits for a time or a tick.</summary>
        Asleep = SL_ASLEEP,

        /// <summary>The script waits for a trigger, a native or an event.</summary>
        Waiting = SL_WAITING,

        /// <summary>The watchdog has cut the script's turn short.</summary>
        Interrupted = SL_INTERRUPTED,

        /// <summary>The script has ended, or no longer exists.</summary>
        Ended = SL_ENDED,

        /// <summary>A fault has stopped the script.</summary>
        Faulted = SL_FAULTED,
    }

    /// <summary>The type of a <see cref="Value"/>.</summary>
    public enum ValueKind
    {
        /// <summary>No result, the default result, or GSC's undefined.</summary>
        None = SL_VOID,

        /// <summary>A boolean. Only Pathologic distinguishes it from an int.</summary>
        Bool = SL_BOOL,

        /// <summary>A 32-bit integer.</summary>
        Int = SL_INT,

        /// <summary>A 32-bit float.</summary>
        Float = SL_FLOAT,

        /// <summary>Three floats.</summary>
        Vector = SL_VECTOR,

        /// <summary>A string.</summary>
        Text = SL_TEXT,

        /// <summary>An object, or null.</summary>
        Object = SL_OBJECT,

        /// <summary>A GSC array.</summary>
        Array = SL_ARRAY,

        /// <summary>A GSC function, or a Daedalus symbol.</summary>
        Function = SL_FUNCTION,

        /// <summary>The key of a localised GSC string.</summary>
        Localized = SL_LOCALIZED,

        /// <summary>The hash of a GSC dvar's name.</summary>
        Hash = SL_HASH,

        /// <summary>A GSC animation, as text: its tree, a NUL, and its name.</summary>
        Animation = SL_ANIMATION,

        /// <summary>A reference on Daedalus's data stack.</summary>
        Reference = SL_REFERENCE,

        /// <summary>A reference on Daedalus's data stack whose target cannot be read.</summary>
        Unreadable = SL_UNREADABLE,

        /// <summary>A Pathologic native's answer that makes the script wait.</summary>
        Wait = SL_WAIT,
    }

    /// <summary>The reason why a call has failed.</summary>
    public enum ErrorKind
    {
        /// <summary>An argument is invalid.</summary>
        Argument = SL_ERROR_ARGUMENT,

        /// <summary>The module or the machine belongs to a VM that does not support the operation.</summary>
        WrongVm = SL_ERROR_WRONG_VM,

        /// <summary>
        /// The operation is not allowed now: in this callback, outside a callback, or while the script is running.
        /// </summary>
        Busy = SL_ERROR_BUSY,

        /// <summary>A script, a listing or an object file was rejected.</summary>
        Load = SL_ERROR_LOAD,

        /// <summary>Nothing has the given name or number.</summary>
        NotFound = SL_ERROR_NOT_FOUND,

        /// <summary>A type or a signature does not match the one that is expected.</summary>
        Mismatch = SL_ERROR_MISMATCH,

        /// <summary>The object, the array or the instance no longer exists.</summary>
        Stale = SL_ERROR_STALE,

        /// <summary>The operation would exceed a limit.</summary>
        Limit = SL_ERROR_LIMIT,

        /// <summary>The script has faulted.</summary>
        Fault = SL_ERROR_FAULT,

        /// <summary>The save was rejected, and the machine is unchanged.</summary>
        Save = SL_ERROR_SAVE,

        /// <summary>A callback has failed.</summary>
        Host = SL_ERROR_HOST,

        /// <summary>A callback that was set through the raw layer has ended the call.</summary>
        Aborted = SL_ERROR_ABORTED,

        /// <summary>The C library was built without the feature that the operation needs.</summary>
        Unsupported = SL_ERROR_UNSUPPORTED,

        /// <summary>A file cannot be read or written.</summary>
        IO = SL_ERROR_IO,

        /// <summary>The library has a bug.</summary>
        Internal = SL_ERROR_INTERNAL,
    }
}
