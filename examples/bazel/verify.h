#pragma once

// Whether the numbers are 0, 1, 2 and so on.
bool CountsUp(const int* numbers, int count);
