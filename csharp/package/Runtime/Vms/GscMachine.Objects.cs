using System;
using Scriptlift.Internal;
using Scriptlift.Interop;
using static Scriptlift.Interop.Native;

namespace Scriptlift
{
    // Structs, entities and arrays.
    public sealed unsafe partial class GscMachine
    {
        private static readonly IntPtr fieldPointer = Callback.Pointer<sl_gsc_field_fn>(CallField);

        /// <summary>Makes a struct. Scripts that run later may free it, unless it is pinned.</summary>
        public ScriptObject NewStruct()
        {
            using Lease<sl_machine> machine = Lease();
            ulong handle;
            Check(sl_gsc_new_struct(machine, &handle));
            return new ScriptObject(handle);
        }

        /// <summary>Makes an entity that the host knows by a number. It lives until it is removed.</summary>
        public ScriptObject NewEntity(ulong number)
        {
            using Lease<sl_machine> machine = Lease();
            ulong handle;
            Check(sl_gsc_new_entity(machine, number, &handle));
            return new ScriptObject(handle);
        }

        /// <summary>Returns the host's number for an entity.</summary>
        public ulong GetEntityNumber(ScriptObject entity)
        {
            using Lease<sl_machine> machine = Lease();
            ulong number;
            Check(sl_gsc_entity_number(machine, entity.Handle, &number));
            return number;
        }

        /// <summary>Lists the entities that have not been removed.</summary>
        public ScriptObject[] GetEntities()
        {
            using Lease<sl_machine> machine = Lease();
            sl_list_u64 entities;
            Check(sl_gsc_entities(machine, &entities));
            return Copy.Objects(entities);
        }

        /// <summary>Removes an entity when the tick ends. Scripts expect a notify of <c>death</c> first.</summary>
        public void RemoveEntity(ScriptObject entity)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_gsc_remove_entity(machine, entity.Handle));
        }

        /// <summary>Reads a field that an object stores.</summary>
        public Value GetField(ScriptObject owner, string name)
        {
            using Lease<sl_machine> machine = Lease();
            sl_value value;
            Check(sl_gsc_get_field(machine, owner.Handle, Scratch.Start().Name(name, Encoding), &value));
            return Result(&value);
        }

        /// <summary>Writes a field that an object stores.</summary>
        public void SetField(ScriptObject owner, string name, Value value)
        {
            using Lease<sl_machine> machine = Lease();
            Scratch scratch = Scratch.Start();
            Check(sl_gsc_set_field(machine, owner.Handle, scratch.Name(name, Encoding),
                value.ToNative(scratch, Encoding)));
        }

        /// <summary>Reads the variable <c>game</c>.</summary>
        public Value GetGame()
        {
            using Lease<sl_machine> machine = Lease();
            sl_value value;
            Check(sl_gsc_get_field(machine, 0, null, &value));
            return Result(&value);
        }

        /// <summary>Writes the variable <c>game</c>.</summary>
        public void SetGame(Value value)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_gsc_set_field(machine, 0, null, value.ToNative(Scratch.Start(), Encoding)));
        }

        /// <summary>Lists an object's stored fields or an array's elements, oldest first.</summary>
        public (Value Key, Value Value)[] GetEntries(Value container)
        {
            using Lease<sl_machine> machine = Lease();
            sl_list_sl_value list;
            Check(sl_gsc_entries(machine, container.ToNative(Scratch.Start(), Encoding), &list));
            Value[] values = Results(list);
            var entries = new (Value, Value)[values.Length / 2];
            for (int index = 0; index < entries.Length; index++)
            {
                entries[index] = (values[2 * index], values[2 * index + 1]);
            }
            return entries;
        }

        /// <summary>
        /// Creates an array from a list that alternates between a key and its value. Scripts that run later may
        /// change or free the array, unless it is pinned.
        /// </summary>
        public ScriptArray NewArray(ReadOnlySpan<Value> keysAndValues)
        {
            using Lease<sl_machine> machine = Lease();
            ulong handle;
            Check(sl_gsc_new_array(machine, Scratch.Start().Values(keysAndValues, Encoding), &handle));
            return new ScriptArray(handle);
        }

        /// <summary>Pins an object or an array, which keeps it alive as a script's variable would.</summary>
        public void Pin(Value container)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_gsc_pin(machine, container.ToNative(Scratch.Start(), Encoding), 1));
        }

        /// <summary>Undoes one <see cref="Pin"/>.</summary>
        public void Unpin(Value container)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_gsc_pin(machine, container.ToNative(Scratch.Start(), Encoding), 0));
        }

        /// <summary>
        /// Binds the named field of every entity to two delegates, so that the host stores it. Both delegates get
        /// the entity's number.
        /// </summary>
        public void BindField(string name, Func<ulong, Value> read, Action<ulong, Value> write)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_gsc_bind_field(machine, Scratch.Start().Name(name, Encoding), fieldPointer,
                User(Tuple.Create(read, write))));
        }

        [MonoPInvokeCallback(typeof(sl_gsc_field_fn))]
        private static int CallField(void* user, ulong number, sl_bytes name, sl_value* value, sl_answer* answer)
        {
            try
            {
                Callback callback = Callback.From(user);
                using TextBuffers.Scope texts = callback.Texts.Enter();
                var (read, write) = (Tuple<Func<ulong, Value>, Action<ulong, Value>>)callback.Function;
                if (value == null)
                {
                    return read(number).Answer(answer, texts.Buffer.Encoding);
                }
                write(number, Value.FromNative(value, texts.Buffer));
                return SL_OK;
            }
            catch (Exception exception)
            {
                return Errors.Carry(exception);
            }
        }
    }
}
