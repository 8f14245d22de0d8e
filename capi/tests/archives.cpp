// Tests of archives.

#include "needs.hpp"
