/* A Vulkan host that launches each kernel of one module on example data, and prints the results.
 *
 *     cc this.c -lvulkan && ./a.out [KERNEL...]
 *
 * It has three parts: what the module needs of a device; tables that describe its kernels; and
 * the code that reads those tables, which is the same for every module. The module comes last.
 */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

enum { Side = $side, ShownElements = 16, TimeoutSeconds = 60 };

#define CHECK(call) check(call, #call)

static void fail(const char *message) {
    fprintf(stderr, "error: %s\n", message);
    exit(1);
}

static void check(VkResult result, const char *call) {
    if (result == VK_SUCCESS) return;
    fprintf(stderr, "error: %s gave VkResult %d\n", call, (int)result);
    exit(1);
}

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    if (!memory) fail("out of memory");
    return memory;
}

/* Without a device, it asks about the instance. */
static bool hasExtension(VkPhysicalDevice gpu, const char *name) {
    uint32_t count = 0;
    VkExtensionProperties *offered = NULL;
    for (int pass = 0; pass < 2; pass++) {
        if (pass) offered = allocate(count, sizeof *offered);
        CHECK(gpu ? vkEnumerateDeviceExtensionProperties(gpu, NULL, &count, offered)
                  : vkEnumerateInstanceExtensionProperties(NULL, &count, offered));
    }
    bool found = false;
    for (uint32_t i = 0; i < count; i++) found |= !strcmp(offered[i].extensionName, name);
    free(offered);
    return found;
}

/* Not every module needs these, so they are not static: a compiler would warn of that. */
VkPhysicalDeviceFeatures queryFeatures(VkPhysicalDevice gpu, void *more) {
    VkPhysicalDeviceFeatures2 all = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, .pNext = more};
    vkGetPhysicalDeviceFeatures2(gpu, &all);
    return all.features;
}

void queryProperties(VkPhysicalDevice gpu, void *more) {
    VkPhysicalDeviceProperties2 all = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = more};
    vkGetPhysicalDeviceProperties2(gpu, &all);
}

uint32_t usualSubgroupSize(VkPhysicalDevice gpu) {
    VkPhysicalDeviceSubgroupProperties subgroups = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
    queryProperties(gpu, &subgroups);
    return subgroups.subgroupSize;
}

bool canAskForSubgroups(VkPhysicalDevice gpu, uint32_t size) {
    VkPhysicalDeviceSubgroupSizeControlPropertiesEXT sizes = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES_EXT};
    queryProperties(gpu, &sizes);
    return (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) &&
           sizes.minSubgroupSize <= size && size <= sizes.maxSubgroupSize;
}

/* ---- What the module needs ---- */

$device

/* ---- The kernels ---- */

typedef enum { Signed, Unsigned, Floating, Boolean, Array, Struct, Character, String } Kind;

typedef struct Type {
    Kind kind;
    uint32_t size, count;
    const struct Type *element;
    const struct Field *fields;
} Type;

typedef struct Field {
    const char *name;
    uint32_t offset;
    const Type *type;
} Field;

typedef enum { Buffer, Image, Sampler, Values, Tables, Variables, Printed } Role;

/* What fills one binding. */
typedef struct {
    const char *name;
    Role role;
    uint32_t set, binding;
    VkDescriptorType descriptor;
    size_t size; /* in bytes */
    const Type *type;
    uint32_t count, seed;
    bool isWritten;
    const void *data;
    VkFormat format;
    VkImageType imageType;
    VkImageViewType viewType;
    VkExtent3D extent;
    uint32_t layers;
    VkFilter filter;
    VkSamplerAddressMode addressing;
    VkBorderColor border;
    bool isNormalized;
} Resource;

/* A word, at a specialization constant's id or a push constant's offset. */
typedef struct {
    uint32_t place, value;
} Setting;

typedef struct {
    const char *name;
    uint32_t globalSize[3], localSize[3], subgroupSize;
    const Resource *resources;
    const Setting *specializations, *pushedWords;
    const Type *pushedArguments;
    uint32_t resourceCount, specializationCount, pushedWordCount, pushBytes;
} Kernel;

/* Part of one of printf's formats: some text, and then a conversion unless it is the last. */
typedef struct {
    const char *text, *asString, *conversion;
    Kind kind;
    uint32_t lanes, laneBytes, shownBytes, words;
} Piece;

$tables

/* ---- Example data ---- */

/* Numbers count from 1 to 7 and round again, and floats are half of that. An integer that goes by
 * value is Side, as if it were a size. */
static void fill(const Type *type, char *to, uint32_t *counter, bool isByValue) {
    static const uint16_t halves[] = {0, 0x3800, 0x3c00, 0x3e00, 0x4000, 0x4100, 0x4200, 0x4300};
    if (type->kind == Array || type->kind == Struct) {
        for (uint32_t i = 0; i < type->count; i++) {
            if (type->element) fill(type->element, to + i * type->element->size, counter, isByValue);
            else fill(type->fields[i].type, to + type->fields[i].offset, counter, isByValue);
        }
        return;
    }
    uint32_t number = (*counter)++ % 7 + 1;
    uint64_t integer = type->kind == Boolean ? number % 2 : isByValue ? (uint32_t)Side : number;
    float single = 0.5f * (float)number;
    double wide = single;
    if (type->kind != Floating) memcpy(to, &integer, type->size); /* little-endian, as Vulkan is */
    else if (type->size == 2) memcpy(to, &halves[number], 2);
    else if (type->size == 4) memcpy(to, &single, 4);
    else memcpy(to, &wide, 8);
}

static unsigned long long readUnsigned(const char *from, uint32_t size) {
    unsigned long long bits = 0;
    memcpy(&bits, from, size < 8 ? size : 8);
    return bits;
}

static long long readSigned(const char *from, uint32_t size) {
    unsigned long long sign = 1ull << (8 * size - 1) % 64;
    return (long long)((readUnsigned(from, size) ^ sign) - sign);
}

static double readFloating(const char *from, uint32_t size) {
    uint32_t bits = (uint32_t)readUnsigned(from, size);
    float single;
    double wide;
    if (size == 8) {
        memcpy(&wide, from, 8);
        return wide;
    }
    if (size == 2) { /* as a float that is 2^112 too small, unless it is infinite or NaN */
        uint32_t top = (bits & 0x7c00) == 0x7c00 ? 0x7f800000 : 0;
        bits = (bits & 0x8000) << 16 | (bits & 0x7fff) << 13 | top;
    }
    memcpy(&single, &bits, 4);
    return size == 2 ? single * 0x1p112 : single;
}

static void show(const Type *type, const char *from) {
    if (type->kind == Array || type->kind == Struct) {
        putchar(type->element ? '(' : '{');
        for (uint32_t i = 0; i < type->count; i++) {
            if (i) printf(", ");
            if (type->element) {
                show(type->element, from + i * type->element->size);
            } else {
                printf("%s: ", type->fields[i].name);
                show(type->fields[i].type, from + type->fields[i].offset);
            }
        }
        putchar(type->element ? ')' : '}');
    } else if (type->kind == Floating) {
        printf("%.*g", type->size == 8 ? 17 : 9, readFloating(from, type->size));
    } else if (type->kind == Signed) {
        printf("%lld", readSigned(from, type->size));
    } else {
        printf("%llu", readUnsigned(from, type->size));
    }
}

static void showElements(const Resource *resource, const char *from, const char *sign) {
    printf("  %s %s", resource->name, sign);
    for (uint32_t i = 0; i < resource->count && i < ShownElements; i++) {
        putchar(' ');
        show(resource->type, from + i * resource->type->size);
    }
    puts(resource->count > ShownElements ? " ..." : "");
}

static void fillValues(const Type *block, char *to) {
    for (uint32_t i = 0; i < block->count; i++) {
        const Field *field = &block->fields[i];
        uint32_t counter = 3;
        fill(field->type, to + field->offset, &counter, true);
        printf("  %s = ", field->name);
        show(field->type, to + field->offset);
        putchar('\n');
    }
}

static const Piece *findFormat(uint32_t id) {
    return id + (size_t)1 < sizeof formats / sizeof *formats ? formats[id] : NULL;
}

static void showConversion(const Piece *piece, const char *from) {
    for (uint32_t lane = 0; lane < piece->lanes; lane++, from += piece->laneBytes) {
        unsigned long long bits = readUnsigned(from, piece->shownBytes);
        const Piece *string = findFormat((uint32_t)bits);
        if (lane) putchar(',');
        switch (piece->kind) {
        case Signed: printf(piece->conversion, readSigned(from, piece->shownBytes)); break;
        case Unsigned: printf(piece->conversion, bits); break;
        case Floating: printf(piece->conversion, readFloating(from, piece->laneBytes)); break;
        case Character: printf(piece->conversion, (int)(bits & 255)); break;
        default: printf(piece->conversion, string && string->asString ? string->asString : "");
        }
    }
}

/* The first word counts those that follow. Each record is a format's id, and its arguments. */
static void showPrinted(const uint32_t *buffer, size_t size) {
    size_t at = 1, end = buffer[0] < size / 4 ? buffer[0] + 1 : size / 4;
    for (const Piece *piece; at < end && (piece = findFormat(buffer[at++]));) {
        for (; piece->conversion; at += piece->words, piece++) {
            if (at + piece->words > end) return;
            fputs(piece->text, stdout);
            showConversion(piece, (const char *)(buffer + at));
        }
        fputs(piece->text, stdout);
    }
}

/* ---- The device ---- */

static VkInstance instance;
static VkPhysicalDevice gpu;
static uint32_t queueFamily;
static VkDevice device;
static VkQueue queue;

static void createInstance(void) {
    const char *portability = "VK_KHR_portability_enumeration"; /* or the loader hides MoltenVK */
    bool isPortable = hasExtension(VK_NULL_HANDLE, portability);
    VkApplicationInfo application = {
        .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = vulkanVersion};
    VkInstanceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
        .flags = isPortable,
        .pApplicationInfo = &application,
        .enabledExtensionCount = isPortable,
        .ppEnabledExtensionNames = &portability};
    VkResult made = vkCreateInstance(&info, NULL, &instance);
    if (made == VK_ERROR_INCOMPATIBLE_DRIVER)
        fail("Vulkan has no driver. Install one, or set VK_DRIVER_FILES to one's JSON manifest");
    check(made, "vkCreateInstance");
}

static bool findComputeQueue(VkPhysicalDevice candidate, uint32_t *family) {
    uint32_t count = 0;
    vkGetPhysicalDeviceQueueFamilyProperties(candidate, &count, NULL);
    VkQueueFamilyProperties *families = allocate(count, sizeof *families);
    vkGetPhysicalDeviceQueueFamilyProperties(candidate, &count, families);
    for (*family = 0; *family < count; ++*family)
        if (families[*family].queueFlags & VK_QUEUE_COMPUTE_BIT) break;
    free(families);
    return *family < count;
}

/* The first GPU that meets the requirements, or else a software device that does. */
static void chooseDevice(void) {
    uint32_t count = 0;
    CHECK(vkEnumeratePhysicalDevices(instance, &count, NULL));
    VkPhysicalDevice *candidates = allocate(count, sizeof *candidates);
    CHECK(vkEnumeratePhysicalDevices(instance, &count, candidates));
    for (uint32_t i = 0; i < 2 * count && !gpu; i++) {
        VkPhysicalDevice candidate = candidates[i % count];
        VkPhysicalDeviceProperties properties;
        vkGetPhysicalDeviceProperties(candidate, &properties);
        if ((properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU) != (i >= count)) continue;
        const char *unmet = unmetRequirement(candidate);
        if (!findComputeQueue(candidate, &queueFamily)) unmet = "a queue that computes";
        if (unmet) {
            fprintf(stderr, "%s lacks %s\n", properties.deviceName, unmet);
        } else {
            gpu = candidate;
            printf("Device: %s\n", properties.deviceName);
        }
    }
    free(candidates);
    if (!gpu) fail("no device meets the module's requirements");
}

static void createDevice(void) {
    const char *names[sizeof extensions / sizeof *extensions];
    uint32_t count = sizeof extensions / sizeof *extensions - 1;
    memcpy(names, extensions, sizeof names);
    /* Vulkan demands this of every host whose device lists it. */
    if (hasExtension(gpu, "VK_KHR_portability_subset")) names[count++] = "VK_KHR_portability_subset";
    float priority = 1;
    VkDeviceQueueCreateInfo queueInfo = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
        .queueFamilyIndex = queueFamily,
        .queueCount = 1,
        .pQueuePriorities = &priority};
    VkDeviceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
        .pNext = &features,
        .queueCreateInfoCount = 1,
        .pQueueCreateInfos = &queueInfo,
        .enabledExtensionCount = count,
        .ppEnabledExtensionNames = names};
    CHECK(vkCreateDevice(gpu, &info, NULL, &device));
    vkGetDeviceQueue(device, queueFamily, 0, &queue);
}

static VkDeviceMemory allocateMemory(VkMemoryRequirements needs, VkMemoryPropertyFlags flags) {
    VkPhysicalDeviceMemoryProperties offered;
    vkGetPhysicalDeviceMemoryProperties(gpu, &offered);
    VkMemoryAllocateInfo info = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = needs.size};
    while (!(needs.memoryTypeBits >> info.memoryTypeIndex & 1) ||
           (offered.memoryTypes[info.memoryTypeIndex].propertyFlags & flags) != flags)
        if (++info.memoryTypeIndex == offered.memoryTypeCount) fail("no type of memory suits");
    VkDeviceMemory memory;
    CHECK(vkAllocateMemory(device, &info, NULL, &memory));
    return memory;
}

/* ---- Resources ---- */

/* A resource on the device. An image is filled from the buffer, and read back into it. */
typedef struct {
    VkDescriptorBufferInfo bufferInfo;
    VkDescriptorImageInfo imageInfo;
    VkBufferView bufferView;
    VkImage image;
    VkDeviceMemory bufferMemory, imageMemory;
    void *mapped;
} Objects;

static Objects kept; /* for variables at program scope, whose values outlast a launch */

static void createBuffer(const Resource *resource, Objects *made) {
    VkBufferCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = resource->size,
        .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                 VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    if (resource->descriptor == VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER)
        info.usage = VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT;
    if (resource->descriptor == VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER)
        info.usage = VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT;
    VkBuffer buffer;
    VkMemoryRequirements needs;
    CHECK(vkCreateBuffer(device, &info, NULL, &buffer));
    vkGetBufferMemoryRequirements(device, buffer, &needs);
    made->bufferMemory = allocateMemory(
        needs, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
    CHECK(vkBindBufferMemory(device, buffer, made->bufferMemory, 0));
    CHECK(vkMapMemory(device, made->bufferMemory, 0, VK_WHOLE_SIZE, 0, &made->mapped));
    made->bufferInfo = (VkDescriptorBufferInfo){buffer, 0, VK_WHOLE_SIZE};
    VkBufferViewCreateInfo view = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_VIEW_CREATE_INFO,
        .buffer = buffer,
        .format = resource->format,
        .range = VK_WHOLE_SIZE};
    if (resource->role == Buffer && resource->format)
        CHECK(vkCreateBufferView(device, &view, NULL, &made->bufferView));
}

static void fillBuffer(const Resource *resource, char *to) {
    memset(to, 0, resource->size);
    if (resource->data) memcpy(to, resource->data, resource->size);
    if (resource->role == Values) fillValues(resource->type, to);
    uint32_t counter = resource->seed;
    for (uint32_t i = 0; i < resource->count; i++)
        fill(resource->type, to + (size_t)i * resource->type->size, &counter, false);
    if (resource->count) showElements(resource, to, "=");
}

static VkImageSubresourceRange wholeImage(const Resource *resource) {
    return (VkImageSubresourceRange){VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, resource->layers};
}

static VkBufferImageCopy wholeCopy(const Resource *resource) {
    return (VkBufferImageCopy){
        .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, resource->layers},
        .imageExtent = resource->extent};
}

static void createImage(const Resource *resource, Objects *made, VkCommandBuffer commands) {
    bool isSampled = resource->descriptor == VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE;
    VkImageCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .imageType = resource->imageType,
        .format = resource->format,
        .extent = resource->extent,
        .mipLevels = 1,
        .arrayLayers = resource->layers,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .usage = (isSampled ? VK_IMAGE_USAGE_SAMPLED_BIT : VK_IMAGE_USAGE_STORAGE_BIT) |
                 VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT};
    VkMemoryRequirements needs;
    CHECK(vkCreateImage(device, &info, NULL, &made->image));
    vkGetImageMemoryRequirements(device, made->image, &needs);
    made->imageMemory = allocateMemory(needs, 0);
    CHECK(vkBindImageMemory(device, made->image, made->imageMemory, 0));
    VkImageViewCreateInfo view = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
        .image = made->image,
        .viewType = resource->viewType,
        .format = resource->format,
        .subresourceRange = wholeImage(resource)};
    CHECK(vkCreateImageView(device, &view, NULL, &made->imageInfo.imageView));
    made->imageInfo.imageLayout = VK_IMAGE_LAYOUT_GENERAL;

    VkImageMemoryBarrier toGeneral = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .dstAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
        .newLayout = VK_IMAGE_LAYOUT_GENERAL,
        .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .image = made->image,
        .subresourceRange = wholeImage(resource)};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT,
                         VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0, NULL, 0, NULL, 1, &toGeneral);
    VkBufferImageCopy copy = wholeCopy(resource);
    vkCmdCopyBufferToImage(
        commands, made->bufferInfo.buffer, made->image, VK_IMAGE_LAYOUT_GENERAL, 1, &copy);
}

static void createSampler(const Resource *resource, Objects *made) {
    VkSamplerCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO,
        .magFilter = resource->filter,
        .minFilter = resource->filter,
        .addressModeU = resource->addressing,
        .addressModeV = resource->addressing,
        .addressModeW = resource->addressing,
        .borderColor = resource->border,
        .unnormalizedCoordinates = !resource->isNormalized};
    CHECK(vkCreateSampler(device, &info, NULL, &made->imageInfo.sampler));
}

static void createObjects(const Resource *resource, Objects *made, VkCommandBuffer commands) {
    if (resource->role == Sampler) {
        createSampler(resource, made);
        return;
    }
    if (resource->role == Variables) {
        if (!kept.mapped) {
            createBuffer(resource, &kept);
            fillBuffer(resource, kept.mapped);
        }
        *made = kept;
        return;
    }
    createBuffer(resource, made);
    fillBuffer(resource, made->mapped);
    if (resource->role == Image) createImage(resource, made, commands);
}

static void destroyObjects(const Objects *made) {
    vkDestroySampler(device, made->imageInfo.sampler, NULL);
    vkDestroyImageView(device, made->imageInfo.imageView, NULL);
    vkDestroyImage(device, made->image, NULL);
    vkDestroyBufferView(device, made->bufferView, NULL);
    vkDestroyBuffer(device, made->bufferInfo.buffer, NULL);
    vkFreeMemory(device, made->imageMemory, NULL);
    vkFreeMemory(device, made->bufferMemory, NULL);
}

/* ---- A launch ---- */

typedef struct {
    uint32_t setCount;
    VkDescriptorSetLayout *setLayouts;
    VkPipelineLayout layout;
    VkPipeline handle;
} Pipeline;

/* A layout has every set below its highest, empty or not. */
static void createLayout(const Kernel *kernel, Pipeline *pipeline) {
    for (uint32_t i = 0; i < kernel->resourceCount; i++)
        if (kernel->resources[i].set >= pipeline->setCount)
            pipeline->setCount = kernel->resources[i].set + 1;
    pipeline->setLayouts = allocate(pipeline->setCount, sizeof *pipeline->setLayouts);
    VkDescriptorSetLayoutBinding *bindings = allocate(kernel->resourceCount, sizeof *bindings);
    for (uint32_t set = 0; set < pipeline->setCount; set++) {
        VkDescriptorSetLayoutCreateInfo info = {
            .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .pBindings = bindings};
        for (uint32_t i = 0; i < kernel->resourceCount; i++) {
            const Resource *resource = &kernel->resources[i];
            if (resource->set == set)
                bindings[info.bindingCount++] = (VkDescriptorSetLayoutBinding){
                    resource->binding, resource->descriptor, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL};
        }
        CHECK(vkCreateDescriptorSetLayout(device, &info, NULL, &pipeline->setLayouts[set]));
    }
    free(bindings);
    VkPushConstantRange pushed = {VK_SHADER_STAGE_COMPUTE_BIT, 0, kernel->pushBytes};
    VkPipelineLayoutCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
        .setLayoutCount = pipeline->setCount,
        .pSetLayouts = pipeline->setLayouts,
        .pushConstantRangeCount = kernel->pushBytes > 0,
        .pPushConstantRanges = &pushed};
    CHECK(vkCreatePipelineLayout(device, &info, NULL, &pipeline->layout));
}

/* Specialization constants give the group's size, and the length of each local argument. */
static Pipeline createPipeline(const Kernel *kernel, VkShaderModule module) {
    Pipeline pipeline = {0};
    createLayout(kernel, &pipeline);
    uint32_t count = kernel->specializationCount, *values = allocate(count, sizeof *values);
    VkSpecializationMapEntry *entries = allocate(count, sizeof *entries);
    for (uint32_t i = 0; i < count; i++) {
        entries[i] = (VkSpecializationMapEntry){kernel->specializations[i].place, 4 * i, 4};
        values[i] = kernel->specializations[i].value;
    }
    VkSpecializationInfo specialization = {count, entries, 4 * count, values};
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfoEXT subgroups = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO_EXT,
        .requiredSubgroupSize = kernel->subgroupSize};
    bool asksForSize = kernel->subgroupSize && canAskForSubgroups(gpu, kernel->subgroupSize);
    VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {
            .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
            .pNext = asksForSize ? &subgroups : NULL,
            .stage = VK_SHADER_STAGE_COMPUTE_BIT,
            .module = module,
            .pName = kernel->name,
            .pSpecializationInfo = &specialization},
        .layout = pipeline.layout};
    CHECK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline.handle));
    free(entries);
    free(values);
    return pipeline;
}

static void destroyPipeline(const Pipeline *pipeline) {
    vkDestroyPipeline(device, pipeline->handle, NULL);
    vkDestroyPipelineLayout(device, pipeline->layout, NULL);
    for (uint32_t set = 0; set < pipeline->setCount; set++)
        vkDestroyDescriptorSetLayout(device, pipeline->setLayouts[set], NULL);
    free(pipeline->setLayouts);
}

/* The sets live until the pool that this returns is destroyed. */
static VkDescriptorPool bindResources(
    const Kernel *kernel, const Objects *made, const Pipeline *pipeline, VkCommandBuffer commands) {
    VkDescriptorPool pool = VK_NULL_HANDLE;
    if (!kernel->resourceCount) return pool;
    VkDescriptorPoolSize *sizes = allocate(kernel->resourceCount, sizeof *sizes);
    for (uint32_t i = 0; i < kernel->resourceCount; i++)
        sizes[i] = (VkDescriptorPoolSize){kernel->resources[i].descriptor, 1};
    VkDescriptorPoolCreateInfo poolInfo = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
        .maxSets = pipeline->setCount,
        .poolSizeCount = kernel->resourceCount,
        .pPoolSizes = sizes};
    CHECK(vkCreateDescriptorPool(device, &poolInfo, NULL, &pool));
    VkDescriptorSet *sets = allocate(pipeline->setCount, sizeof *sets);
    VkDescriptorSetAllocateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
        .descriptorPool = pool,
        .descriptorSetCount = pipeline->setCount,
        .pSetLayouts = pipeline->setLayouts};
    CHECK(vkAllocateDescriptorSets(device, &info, sets));
    for (uint32_t i = 0; i < kernel->resourceCount; i++) {
        VkWriteDescriptorSet write = {
            .sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
            .dstSet = sets[kernel->resources[i].set],
            .dstBinding = kernel->resources[i].binding,
            .descriptorCount = 1,
            .descriptorType = kernel->resources[i].descriptor,
            .pImageInfo = &made[i].imageInfo,
            .pBufferInfo = &made[i].bufferInfo,
            .pTexelBufferView = &made[i].bufferView};
        vkUpdateDescriptorSets(device, 1, &write, 0, NULL);
    }
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->layout, 0,
                            pipeline->setCount, sets, 0, NULL);
    free(sets);
    free(sizes);
    return pool;
}

static void pushConstants(const Kernel *kernel, VkPipelineLayout layout, VkCommandBuffer commands) {
    if (!kernel->pushBytes) return;
    char *block = allocate(kernel->pushBytes, 1);
    if (kernel->pushedArguments) fillValues(kernel->pushedArguments, block);
    for (uint32_t i = 0; i < kernel->pushedWordCount; i++)
        memcpy(block + kernel->pushedWords[i].place, &kernel->pushedWords[i].value, 4);
    vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, kernel->pushBytes, block);
    free(block);
}

/* Whatever follows, the host included, sees all that was written before. */
static void barrier(VkCommandBuffer commands) {
    VkMemoryBarrier all = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
        .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
        .dstAccessMask =
            VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT | VK_ACCESS_HOST_READ_BIT};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                         VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                         &all, 0, NULL, 0, NULL);
}

static VkCommandBuffer beginCommands(VkCommandPool *pool) {
    VkCommandPoolCreateInfo poolInfo = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = queueFamily};
    CHECK(vkCreateCommandPool(device, &poolInfo, NULL, pool));
    VkCommandBufferAllocateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
        .commandPool = *pool,
        .commandBufferCount = 1};
    VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VkCommandBuffer commands;
    CHECK(vkAllocateCommandBuffers(device, &info, &commands));
    CHECK(vkBeginCommandBuffer(commands, &begin));
    return commands;
}

static void submitAndWait(VkCommandBuffer commands) {
    VkFenceCreateInfo fenceInfo = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    VkSubmitInfo submit = {
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
        .commandBufferCount = 1,
        .pCommandBuffers = &commands};
    VkFence fence;
    fflush(stdout);
    CHECK(vkEndCommandBuffer(commands));
    CHECK(vkCreateFence(device, &fenceInfo, NULL, &fence));
    CHECK(vkQueueSubmit(queue, 1, &submit, fence));
    VkResult waited = vkWaitForFences(device, 1, &fence, VK_TRUE, TimeoutSeconds * 1000000000ull);
    if (waited == VK_TIMEOUT) {
        fputs("error: the kernel does not end on the example data\n", stderr);
        _Exit(1); /* a driver's own clean-up would wait for it */
    }
    check(waited, "vkWaitForFences");
    vkDestroyFence(device, fence, NULL);
}

static void launch(const Kernel *kernel, VkShaderModule module) {
    const uint32_t *whole = kernel->globalSize, *group = kernel->localSize;
    printf("\n%s: %u x %u x %u work-items, in groups of %u x %u x %u\n", kernel->name, whole[0],
           whole[1], whole[2], group[0], group[1], group[2]);
    VkCommandPool commandPool;
    VkCommandBuffer commands = beginCommands(&commandPool);
    Pipeline pipeline = createPipeline(kernel, module);
    Objects *made = allocate(kernel->resourceCount, sizeof *made);
    for (uint32_t i = 0; i < kernel->resourceCount; i++)
        createObjects(&kernel->resources[i], &made[i], commands);

    barrier(commands);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.handle);
    VkDescriptorPool descriptorPool = bindResources(kernel, made, &pipeline, commands);
    pushConstants(kernel, pipeline.layout, commands);
    vkCmdDispatch(commands, whole[0] / group[0], whole[1] / group[1], whole[2] / group[2]);
    barrier(commands);
    for (uint32_t i = 0; i < kernel->resourceCount; i++) {
        VkBufferImageCopy copy = wholeCopy(&kernel->resources[i]);
        if (made[i].image && kernel->resources[i].isWritten)
            vkCmdCopyImageToBuffer(commands, made[i].image, VK_IMAGE_LAYOUT_GENERAL,
                                   made[i].bufferInfo.buffer, 1, &copy);
    }
    barrier(commands);
    submitAndWait(commands);

    vkDestroyCommandPool(device, commandPool, NULL);
    vkDestroyDescriptorPool(device, descriptorPool, NULL);
    destroyPipeline(&pipeline);
    for (uint32_t i = 0; i < kernel->resourceCount; i++) {
        const Resource *resource = &kernel->resources[i];
        if (resource->isWritten) showElements(resource, made[i].mapped, "->");
        if (resource->role == Printed) showPrinted(made[i].mapped, resource->size);
        if (resource->role != Variables) destroyObjects(&made[i]);
    }
    free(made);
}

static const Kernel *findKernel(const char *name) {
    const Kernel *kernel = kernels;
    while (kernel->name && strcmp(kernel->name, name)) kernel++;
    if (!kernel->name) fail("the module has no kernel of that name");
    return kernel;
}

static VkShaderModule createModule(void);

int main(int argc, char **argv) {
    createInstance();
    chooseDevice();
    createDevice();
    VkShaderModule module = createModule();
    for (int i = 1; i < argc; i++) launch(findKernel(argv[i]), module);
    for (const Kernel *kernel = kernels; argc < 2 && kernel->name; kernel++) launch(kernel, module);
    destroyObjects(&kept);
    vkDestroyShaderModule(device, module, NULL);
    vkDestroyDevice(device, NULL);
    vkDestroyInstance(instance, NULL);
    return 0;
}

/* ---- The module ---- */

static const uint32_t spirv[] = $spirv;

static VkShaderModule createModule(void) {
    VkShaderModuleCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
        .codeSize = sizeof spirv,
        .pCode = spirv};
    VkShaderModule module;
    CHECK(vkCreateShaderModule(device, &info, NULL, &module));
    return module;
}
