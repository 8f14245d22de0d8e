using System;
using Scriptlift.Internal;
using Scriptlift.Interop;
using static Scriptlift.Interop.Native;

namespace Scriptlift
{
    /// <summary>The members of a Daedalus object that the host stores.</summary>
    public interface IDaedalusMembers
    {
        /// <summary>Reads an element of a member. It may read the machine, but must not change it.</summary>
        Value Read(Symbol member, int element);

        /// <summary>Writes an element of a member.</summary>
        void Write(Symbol member, int element, Value value);
    }

    // Objects. The host holds each one that it makes, until it releases that.
    public sealed unsafe partial class DaedalusMachine
    {
        private static readonly IntPtr memberPointer = Callback.Pointer<sl_member_fn>(CallMembers);

        /// <summary>
        /// Creates an object for an instance symbol, and runs the instance's code to initialise it. The host holds
        /// the object until <see cref="Release"/>.
        /// </summary>
        public ScriptObject Instantiate(Symbol instance)
        {
            using Lease<sl_machine> machine = Lease();
            ulong handle;
            Check(sl_daedalus_instantiate(machine, instance.Index, &handle));
            return new ScriptObject(handle);
        }

        /// <summary>
        /// Creates a blank object, and runs no code. Its class is the given symbol, or the class that the symbol's
        /// parents lead to. The host holds the object until <see cref="Release"/>.
        /// </summary>
        public ScriptObject CreateObject(Symbol origin)
        {
            using Lease<sl_machine> machine = Lease();
            ulong handle;
            Check(sl_daedalus_create_object(machine, origin.Index, 0, &handle));
            return new ScriptObject(handle);
        }

        /// <summary>Puts an object in an instance's variable, and runs the instance's code on it.</summary>
        public void Initialise(Symbol instance, ScriptObject target)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_daedalus_initialise(machine, instance.Index, target.Handle));
        }

        /// <summary>
        /// Attaches an object to the host's storage for its members. Members that stay in the machine are much
        /// faster for scripts.
        /// </summary>
        public void Attach(ScriptObject target, IDaedalusMembers members)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_daedalus_attach_callbacks(machine, target.Handle, memberPointer, User(members)));
        }

        /// <summary>Copies an object's members from the host into the machine.</summary>
        public void Detach(ScriptObject target)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_daedalus_detach(machine, target.Handle));
        }

        /// <summary>
        /// Lists the objects that were attached when the machine was saved, and have not been attached since it was
        /// restored.
        /// </summary>
        public ScriptObject[] GetWaitingObjects()
        {
            using Lease<sl_machine> machine = Lease();
            sl_list_u64 objects;
            Check(sl_daedalus_waiting_objects(machine, &objects));
            return Copy.Objects(objects);
        }

        /// <summary>Adds one to the number of times that the host holds an object.</summary>
        public void Retain(ScriptObject target)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_daedalus_retain(machine, target.Handle));
        }

        /// <summary>
        /// Subtracts one from the number of times that the host holds an object. The object is freed some time
        /// after neither the host nor a script holds it.
        /// </summary>
        public void Release(ScriptObject target)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_daedalus_release(machine, target.Handle));
        }

        /// <summary>
        /// Returns the instance that last initialised an object, or else the symbol that it was made for.
        /// </summary>
        public Symbol GetOrigin(ScriptObject target)
        {
            using Lease<sl_machine> machine = Lease();
            sl_object_info info;
            Check(sl_daedalus_object(machine, target.Handle, &info));
            return new Symbol(info.origin);
        }

        /// <summary>Returns an object's tag, which <see cref="SetTag"/> sets.</summary>
        public ulong GetTag(ScriptObject target)
        {
            using Lease<sl_machine> machine = Lease();
            sl_object_info info;
            Check(sl_daedalus_object(machine, target.Handle, &info));
            return info.tag;
        }

        /// <summary>
        /// Sets an object's tag, which is a number that the host keeps with it, such as an index. A save includes
        /// the tag.
        /// </summary>
        public void SetTag(ScriptObject target, ulong tag)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_daedalus_set_tag(machine, target.Handle, tag));
        }

        [MonoPInvokeCallback(typeof(sl_member_fn))]
        private static int CallMembers(void* user, sl_machine* machine, sl_variable member, sl_value* value,
            sl_answer* answer)
        {
            try
            {
                Callback callback = Callback.From(user);
                using TextBuffers.Scope texts = callback.Texts.Enter();
                var members = (IDaedalusMembers)callback.Function;
                var symbol = new Symbol(member.symbol);
                if (value == null)
                {
                    return members.Read(symbol, (int)member.element).Answer(answer, texts.Buffer.Encoding);
                }
                members.Write(symbol, (int)member.element, Value.FromNative(value, texts.Buffer));
                return SL_OK;
            }
            catch (Exception exception)
            {
                return Errors.Carry(exception);
            }
        }
    }
}
