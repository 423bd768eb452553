#include "base/text/nearest.h"
