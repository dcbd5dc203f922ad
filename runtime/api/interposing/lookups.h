// Gives the program our functions for the driver API, which preloading cannot, since the real
// library must stay usable. So it also replaces the loader's functions that lead to the driver.
#pragma once

#include <link.h>

namespace devsan::api {

// For any object but the vendor's own. Call it before any of the object's code runs.
void RedirectLookups(const dl_phdr_info& object);

// An object that was linked without the usual start files does not tell us that it has been
// loaded. This examines any such, and is called when the program looks a function up.
void CatchUpWithLoader();

}  // namespace devsan::api
