// Puts the frames of a Python script into host stacks.
#pragma once

namespace devsan::api {

// Call it as MeasureFrameLayout asks. If the layout is not found, stacks stay native.
void FollowScriptStacks();

}  // namespace devsan::api
