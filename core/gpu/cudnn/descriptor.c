#include "gpu/cudnn/descriptor.h"

#include "gpu/cudnn/reason.h"

#define LOG_BYTES 65536

char *
fb_cudnn_take_reason (void)
{
  g_autofree char *log = g_malloc0 (LOG_BYTES);

  cudnnGetLastErrorString (log, LOG_BYTES);
  return fb_cudnn_reason (log);
}

gboolean
fb_cudnn_check (cudnnStatus_t status, GError **error)
{
  g_autofree char *reason = NULL;

  if (status == CUDNN_STATUS_SUCCESS)
    return TRUE;
  reason = fb_cudnn_take_reason ();
  if (!reason) {
    g_autofree char *trace = g_strdup_printf ("%s; Reason: %s", cudnnGetErrorString (status),
                                              cudnnGetErrorString (status));

    reason = fb_cudnn_reason (trace);
  }
  return fb_fail (error,
                  status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED
                    ? FB_ERROR_NO_MEMORY
                    : FB_ERROR_REFUSED,
                  "%s", reason);
}

void
fb_scope_clear (FbScope *scope)
{
  for (guint i = scope->descriptors ? scope->descriptors->len : 0; i-- > 0;)
    cudnnBackendDestroyDescriptor (scope->descriptors->pdata[i]);
  g_clear_pointer (&scope->descriptors, g_ptr_array_unref);
  g_clear_error (&scope->error);
}

gboolean
fb_scope_check (FbScope *scope, GError **error)
{
  if (!scope->error)
    return TRUE;
  g_propagate_error (error, g_steal_pointer (&scope->error));
  return FALSE;
}

FbDescriptor
fb_descriptor_new (FbScope *scope, cudnnBackendDescriptorType_t kind, const FbAttribute *attributes,
                   gsize n)
{
  FbDescriptor descriptor = NULL;

  if (scope->error
      || !fb_cudnn_check (cudnnBackendCreateDescriptor (kind, &descriptor), &scope->error))
    return NULL;
  if (!scope->descriptors)
    scope->descriptors = g_ptr_array_new ();
  g_ptr_array_add (scope->descriptors, descriptor);
  for (gsize i = 0; i < n; i++) {
    const FbAttribute *a = &attributes[i];

    if (a->count
        && !fb_cudnn_check (
          cudnnBackendSetAttribute (descriptor, a->name, a->type, a->count, a->values),
          &scope->error))
      return NULL;
  }
  return !n || fb_cudnn_check (cudnnBackendFinalize (descriptor), &scope->error) ? descriptor
                                                                                 : NULL;
}

gint64
fb_descriptor_get (FbDescriptor descriptor, cudnnBackendAttributeName_t name,
                   cudnnBackendAttributeType_t type, gint64 room, void *values)
{
  gint64 count = 0;

  if (!descriptor
      || cudnnBackendGetAttribute (descriptor, name, type, room, &count, values)
           != CUDNN_STATUS_SUCCESS)
    return 0;
  return room ? MIN (count, room) : count;
}

gint64
fb_descriptor_get_int (FbDescriptor descriptor, cudnnBackendAttributeName_t name)
{
  gint64 value = 0;

  fb_descriptor_get (descriptor, name, CUDNN_TYPE_INT64, 1, &value);
  return value;
}

char *
fb_descriptor_get_text (FbDescriptor descriptor, cudnnBackendAttributeName_t name)
{
  gint64 size = fb_descriptor_get (descriptor, name, CUDNN_TYPE_CHAR, 0, NULL);
  g_autofree char *text = g_malloc0 (size + 1);

  return size && fb_descriptor_get (descriptor, name, CUDNN_TYPE_CHAR, size, text)
           ? g_steal_pointer (&text)
           : NULL;
}

int
fb_descriptor_get_parts (FbScope *scope, FbDescriptor descriptor, cudnnBackendAttributeName_t name,
                         cudnnBackendDescriptorType_t kind, int room, FbDescriptor *parts)
{
  for (int i = 0; i < room; i++)
    parts[i] = fb_descriptor_new (scope, kind, NULL, 0);
  return scope->error
           ? 0
           : (int)fb_descriptor_get (descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, room, parts);
}
