/* Passes the linked object file, pack.o, to the host in linked_host.rs. */
#include "pack.h"

int play_pack(const struct scriptlift_descriptor *pack);

int main(void) { return play_pack(&scriptlift_pack); }
