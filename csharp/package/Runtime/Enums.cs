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

    /// <summary>When scripts are compiled. They behave the same under each.</summary>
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
        /// <summary>The instructions in a function that is compiled.</summary>
        LargestFunction = SL_LARGEST_FUNCTION,

        /// <summary>The size of a script file.</summary>
        FileBytes = SL_FILE_BYTES,

        /// <summary>The functions in one file.</summary>
        Functions = SL_FUNCTIONS,

        /// <summary>How deep an archive's folders nest.</summary>
        ArchiveDepth = SL_ARCHIVE_DEPTH,

        /// <summary>The files and folders in an archive.</summary>
        ArchiveEntries = SL_ARCHIVE_ENTRIES,

        /// <summary>The instructions in a GSC or Pathologic file, and the constants in a PxdScript file.</summary>
        Items = SL_ITEMS,
    }

    /// <summary>A limit on what running scripts may use. docs/limits.md has the defaults.</summary>
    public enum Limit
    {
        /// <summary>The instructions that one run may start.</summary>
        Budget = SL_LIMIT_BUDGET,

        /// <summary>The script calls that may be active at once.</summary>
        CallDepth = SL_LIMIT_CALL_DEPTH,

        /// <summary>The slots on one script's stack.</summary>
        StackSlots = SL_LIMIT_STACK_SLOTS,

        /// <summary>The runs that may be active at once, each started by a callback of the one before.</summary>
        Nesting = SL_LIMIT_NESTING,

        /// <summary>The instances or threads that may exist at once.</summary>
        Instances = SL_LIMIT_INSTANCES,

        /// <summary>The length of one string.</summary>
        StringBytes = SL_LIMIT_STRING_BYTES,

        /// <summary>The size of all strings and objects.</summary>
        HeapBytes = SL_LIMIT_HEAP_BYTES,

        /// <summary>The native stack that compiled calls may use.</summary>
        NativeStackBytes = SL_LIMIT_NATIVE_STACK_BYTES,

        /// <summary>In a VM with turns, the work that one call from the host may do beyond one budget's.</summary>
        Work = SL_LIMIT_WORK,
    }

    /// <summary>A setting of a machine. A truth is 0 or 1. Each VM's page says more.</summary>
    public enum Option
    {
        /// <summary>Whether scripts stop for the debugger before every instruction.</summary>
        Stepping = SL_STEPPING,

        /// <summary>Whether a member of null gives the default (0), does so and is logged (1), or faults (2).</summary>
        DaedalusNullPolicy = SL_DAEDALUS_NULL_POLICY,

        /// <summary>Whether scripts may write to constants.</summary>
        DaedalusIgnoreConst = SL_DAEDALUS_IGNORE_CONST,

        /// <summary>Whether a function may return after it has popped its callers' entries.</summary>
        DaedalusAllowUnderflow = SL_DAEDALUS_ALLOW_UNDERFLOW,

        /// <summary>The backward jumps that are allowed before time passes.</summary>
        GscLoopGuard = SL_GSC_LOOP_GUARD,

        /// <summary>The ticks in a second.</summary>
        GscTickRate = SL_GSC_TICK_RATE,

        /// <summary>The state of the scripts' random numbers.</summary>
        GscSeed = SL_GSC_SEED,

        /// <summary>Whether a turn that uses up its budget goes on in the next frame, and does not fault.</summary>
        I76WatchdogSuspends = SL_I76_WATCHDOG_SUSPENDS,

        /// <summary>Whether a fault costs the other instances their turns in that frame.</summary>
        I76FaultEndsFrame = SL_I76_FAULT_ENDS_FRAME,

        /// <summary>Whether <c>dec</c> adds 1, as in the 1997 release.</summary>
        I76DecAdds = SL_I76_DEC_ADDS,

        /// <summary>The seed of the built-in generator behind <c>rand</c>.</summary>
        I76Seed = SL_I76_SEED,

        /// <summary>The instructions in a turn.</summary>
        PxdTurnLength = SL_PXD_TURN_LENGTH,
    }

    /// <summary>What is done about a fault.</summary>
    public enum Recovery
    {
        /// <summary>The script stops.</summary>
        Fail = SL_FAIL,

        /// <summary>The function that has faulted returns.</summary>
        Return = SL_RETURN,

        /// <summary>The script goes on, with a default in place of any result.</summary>
        Continue = SL_CONTINUE,
    }

    /// <summary>What an instance or a GSC thread does next.</summary>
    public enum RunState
    {
        /// <summary>It runs in its next turn.</summary>
        Ready = SL_READY,

        /// <summary>It waits for a time or a tick.</summary>
        Asleep = SL_ASLEEP,

        /// <summary>It waits for a trigger, a native or an event.</summary>
        Waiting = SL_WAITING,

        /// <summary>The watchdog has cut its turn short.</summary>
        Interrupted = SL_INTERRUPTED,

        /// <summary>It has ended, or is gone.</summary>
        Ended = SL_ENDED,

        /// <summary>A fault has stopped it.</summary>
        Faulted = SL_FAULTED,
    }

    /// <summary>The type of a <see cref="Value"/>.</summary>
    public enum ValueKind
    {
        /// <summary>No result, the default result, or GSC's undefined.</summary>
        None = SL_VOID,

        /// <summary>A truth. Only Pathologic tells this from an int.</summary>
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

        /// <summary>A reference on Daedalus's data stack to nothing that can be read.</summary>
        Unreadable = SL_UNREADABLE,

        /// <summary>A Pathologic native's answer that makes the script wait.</summary>
        Wait = SL_WAIT,
    }

    /// <summary>Why a call has failed.</summary>
    public enum ErrorKind
    {
        /// <summary>An argument makes no sense.</summary>
        Argument = SL_ERROR_ARGUMENT,

        /// <summary>The module or the machine is of a VM that has no such thing.</summary>
        WrongVm = SL_ERROR_WRONG_VM,

        /// <summary>It cannot be done in this callback, outside one, or while the script is running.</summary>
        Busy = SL_ERROR_BUSY,

        /// <summary>A script, a listing or an object file is refused.</summary>
        Load = SL_ERROR_LOAD,

        /// <summary>There is nothing of that name or number.</summary>
        NotFound = SL_ERROR_NOT_FOUND,

        /// <summary>A type or a signature does not fit.</summary>
        Mismatch = SL_ERROR_MISMATCH,

        /// <summary>The object, the array or the instance is gone.</summary>
        Stale = SL_ERROR_STALE,

        /// <summary>It would be past a limit.</summary>
        Limit = SL_ERROR_LIMIT,

        /// <summary>The script has faulted.</summary>
        Fault = SL_ERROR_FAULT,

        /// <summary>The save is refused, and the machine is as it was.</summary>
        Save = SL_ERROR_SAVE,

        /// <summary>A callback has failed.</summary>
        Host = SL_ERROR_HOST,

        /// <summary>A callback that was set through the raw layer has ended the call.</summary>
        Aborted = SL_ERROR_ABORTED,

        /// <summary>The C library has been built without the feature.</summary>
        Unsupported = SL_ERROR_UNSUPPORTED,

        /// <summary>A file cannot be read or written.</summary>
        IO = SL_ERROR_IO,

        /// <summary>The library has a bug.</summary>
        Internal = SL_ERROR_INTERNAL,
    }
}
