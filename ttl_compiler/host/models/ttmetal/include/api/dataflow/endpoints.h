// tt-lang includes this in every data-movement kernel. Its endpoints name other cores and banks, which
// the model does not have.
#pragma once

#include "api/dataflow/noc.h"
