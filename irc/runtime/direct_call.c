// A Python function that runs compiled code on NumPy arrays. A call through cffi would take longer
// than a small function does. This needs no headers, since it keeps to the two stable ABIs.

static struct {
  int64_t header_bytes;  // of any Python object
  void *(*release_gil)(void);
  void (*take_gil)(void *thread);
  void *(*new_integer)(long value);
} python;

// `PyArray_DATA`
static void *data_of(void *array) { return *(void **)((char *)array + python.header_bytes); }

// `self` is an array that holds the function, its `irc_call`, and room for a pointer to each array.
static void *direct_call(void *self, void *const *arrays, intptr_t count) {
  void **frame = data_of(self), **buffers = frame + 2;
  for (intptr_t each = 0; each < count; each++) buffers[each] = data_of(arrays[each]);
  void *thread = python.release_gil();
  int failed_check = ((irc_function *)frame[0])(frame[1], buffers);
  python.take_gil(thread);
  return python.new_integer(failed_check);
}

// Gives its `PyMethodDef`.
void *irc_direct_call(int64_t header_bytes, void *release_gil, void *take_gil, void *new_integer) {
  enum { METH_FASTCALL = 0x80 };
  static struct {
    const char *name;
    void *(*function)(void *, void *const *, intptr_t);
    int flags;
    const char *doc;
  } method = {"direct_call", direct_call, METH_FASTCALL, 0};
  python.header_bytes = header_bytes;
  python.release_gil = (void *(*)(void))release_gil;
  python.take_gil = (void (*)(void *))take_gil;
  python.new_integer = (void *(*)(long))new_integer;
  return &method;
}
