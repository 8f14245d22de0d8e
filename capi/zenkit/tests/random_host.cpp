// A random host that is written against ZenKit's interface alone, so that it builds on either VM.
//
//     random_host SEED ROUNDS FILE.DAT...
//
// It plays each file for some rounds, each on a new VM, and prints all that it sees. Two VMs agree
// if they print the same. It knows the classes BOX and BAG of the fuzzer's programs, and takes any
// others as opaque.
//
// The environment variable LINE_LIMITS may name a file with a number for each round. The round then
// ends after that many lines, so that a VM need not follow another into what that one leaves
// undefined.

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>

#include "random_host.hpp"

int main(int count, char **arguments) try {
    if (count < 4) {
        std::fputs("usage: random_host SEED ROUNDS FILE.DAT...\n", stderr);
        return 2;
    }
    const char *limits_path = std::getenv("LINE_LIMITS");
    std::ifstream limits(limits_path != nullptr ? limits_path : "");
    auto seed = static_cast<std::uint32_t>(std::stoul(arguments[1]));
    for (int index = 3; index < count; ++index) {
        std::ifstream stream(arguments[index], std::ios::binary);
        if (!stream) {
            std::fprintf(stderr, "%s cannot be read\n", arguments[index]);
            return 2;
        }
        const std::string file(std::istreambuf_iterator<char>(stream), {});
        for (int round = 0; round < std::stoi(arguments[2]); ++round, ++seed) {
            std::size_t limit = 0;
            std::printf("round %u of %s\n", seed, arguments[index]);
            play_round(file, seed, limits >> limit ? limit : 2000);
        }
    }
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
}
