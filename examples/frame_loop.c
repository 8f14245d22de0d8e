// Runs a PxdScript program whose native code and bytecode are both linked in, so it needs no
// compiler. Partway through, it saves the game and continues in a new machine.

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <scriptlift.h>

#include "pack.h"

enum { FRAME_MILLISECONDS = 16, SAVED_FRAME = 10 };

static void check(sl_status status) {
    if (status != SL_OK) {
        fprintf(stderr, "%s\n", sl_last_error());
        exit(1);
    }
}

/// Implements the script's `setint` by printing its arguments. `user` points to the frame counter.
static sl_status setint(void *user, sl_machine *machine, uint32_t target, sl_bytes name,
                        int32_t property, int32_t value) {
    const uint64_t *frame = user;
    (void)machine, (void)target;
    printf("frame %" PRIu64 ": property %" PRId32 " of \"%s\" is %" PRId32 "\n", *frame, property,
           name.data, value);
    return SL_OK;
}

/// Loads the script that is embedded in the linked object file, together with its native code.
static sl_module *load(void) {
    sl_object_file *pack;
    sl_config *config;
    sl_embedded_scripts scripts;
    sl_module *module;
    check(sl_object_file_link(&scriptlift_pack, &pack));
    check(sl_config_new(&config));
    check(sl_config_set(config, SL_ENGINE, SL_ENGINE_INTERPRETER));
    check(sl_config_add_object_file(config, pack));
    check(sl_object_file_scripts(pack, &scripts));
    check(sl_module_load(config, SL_PXD, scripts.items[0].file, &module));
    sl_config_free(config);
    sl_object_file_free(pack);
    return module;
}

/// Creates a machine whose turns have no length limit, and binds `setint`.
static sl_machine *start(const sl_module *module, uint64_t *frame) {
    sl_machine *machine;
    check(sl_machine_new(module, &machine));
    check(sl_set_option(machine, SL_PXD_TURN_LENGTH, SL_UNLIMITED));
    check(sl_pxd_on_setint(machine, setint, (sl_user){frame, NULL}));
    return machine;
}

int main(void) {
    uint64_t frame = 0;
    sl_module *module = load();
    sl_machine *machine = start(module, &frame);
    sl_handles instances;
    do {
        sl_faults faults;
        check(sl_pxd_run_frame(machine, frame * FRAME_MILLISECONDS, &faults));
        for (size_t index = 0; index < faults.count; index++) {
            fprintf(stderr, "%s\n", faults.items[index].message.data);
        }
        if (++frame == SAVED_FRAME) {
            sl_bytes save;
            check(sl_save(machine, &save));
            check(sl_machine_free(machine));
            machine = start(module, &frame);
            check(sl_restore(machine, save));
        }
        check(sl_instances(machine, &instances));
    } while (instances.count > 0);

    sl_stats stats;
    check(sl_get_stats(machine, &stats));
    printf("since the save, %" PRIu64 " of %" PRIu64 " instructions were native\n",
           stats.native_instructions, stats.instructions);
    check(sl_machine_free(machine));
    sl_module_free(module);
    return 0;
}
