// Tests of gsc.

#include "needs.hpp"
