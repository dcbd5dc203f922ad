#pragma once

inline constexpr int kTile = 64;

// Reverses kTile numbers in device memory.
void Reverse(int* numbers);
