// All that a program needs to smear links, in fields or in its own arrays. It has no files and no
// sums, and so compiles faster than stapler.hpp.
#pragma once

#include "stapler/backend/default.hpp"
#include "stapler/comm/world.hpp"
#include "stapler/gauge/start.hpp"
#include "stapler/smear/array_links.hpp"
