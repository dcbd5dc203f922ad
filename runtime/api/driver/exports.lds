{
  global:
    cu[A-Z]*;
    devsan_is_not_a_driver_v1;
  local:
    *;
};
