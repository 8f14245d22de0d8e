#include <iostream>

#include "crossings.hpp"

int main(int count, char **arguments) try {
    if (count == 4) {
        ports::repeat_crossing(arguments[2], std::stoi(arguments[3]));
    } else {
        ports::time_crossings();
    }
    return 0;
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
