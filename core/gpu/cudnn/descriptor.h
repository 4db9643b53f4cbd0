/* cuDNN's create, set and finalize as one call. */
#pragma once

#include "base/error.h"

#include <cudnn.h>

typedef cudnnBackendDescriptor_t FbDescriptor;

/* Owns descriptors. After the first failure it makes no more, so that a caller checks once. */
typedef struct {
  GPtrArray *descriptors;
  GError *error;
} FbScope;

void fb_scope_clear (FbScope *scope);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (FbScope, fb_scope_clear)
/* Moves the failure, if there was one, to @error. */
gboolean fb_scope_check (FbScope *scope, GError **error);

typedef struct {
  cudnnBackendAttributeName_t name;
  cudnnBackendAttributeType_t type;
  gint64 count; /* 0 leaves it unset */
  const void *values;
} FbAttribute;

#define FB_LIST(name, type, count, values)                                                         \
  {                                                                                                \
    CUDNN_ATTR_##name, CUDNN_TYPE_##type, count, values                                            \
  }
/* NOLINTNEXTLINE(bugprone-macro-parentheses): Type is a type. */
#define FB_ONE(name, type, Type, value) FB_LIST (name, type, 1, (Type[]){ value })
#define FB_INT(name, value) FB_ONE (name, INT64, gint64, value)
#define FB_DOUBLE(name, value) FB_ONE (name, DOUBLE, double, value)
#define FB_ENUM(name, type, value) FB_ONE (name, type, int, value)
/* Left unset if @value is NULL. */
#define FB_POINTER(name, type, value) FB_LIST (name, type, (value) != NULL, (void *[]){ value })
#define FB_PART(name, value) FB_POINTER (name, BACKEND_DESCRIPTOR, value)

#define FB_DESCRIPTOR(scope, kind, ...)                                                            \
  fb_descriptor_new (scope, CUDNN_BACKEND_##kind##_DESCRIPTOR, (FbAttribute[]){ __VA_ARGS__ },     \
                     sizeof ((FbAttribute[]){ __VA_ARGS__ }) / sizeof (FbAttribute))
/* With no attributes it is left unfinalized, for cuDNN to fill. */
FbDescriptor fb_descriptor_new (FbScope *scope, cudnnBackendDescriptorType_t kind,
                                const FbAttribute *attributes, gsize n);

/* Returns how many values it got, which is 0 if it failed. */
gint64 fb_descriptor_get (FbDescriptor descriptor, cudnnBackendAttributeName_t name,
                          cudnnBackendAttributeType_t type, gint64 room, void *values);
gint64 fb_descriptor_get_int (FbDescriptor descriptor, cudnnBackendAttributeName_t name);
/* NULL if it failed. */
char *fb_descriptor_get_text (FbDescriptor descriptor, cudnnBackendAttributeName_t name);
/* Fills @parts with at most @room descriptors of @kind, which @scope owns. */
int fb_descriptor_get_parts (FbScope *scope, FbDescriptor descriptor,
                             cudnnBackendAttributeName_t name, cudnnBackendDescriptorType_t kind,
                             int room, FbDescriptor *parts);

/* The reason for what has failed on this thread since the last call, or NULL. */
char *fb_cudnn_take_reason (void);
/* Turns a status into an error that holds cuDNN's own reason. */
gboolean fb_cudnn_check (cudnnStatus_t status, GError **error);
