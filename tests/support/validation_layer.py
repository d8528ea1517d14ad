"""What the Khronos validation layer says about shaders, on a device with chosen features.

The driver may crash on a module, so `verdicts` runs this file as a process of its own.
"""

import ctypes
import json
import os
import pickle
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

ERROR_SEVERITY = 0x1000
COMPUTE = 0x20


def verdicts(tools, device, jobs):
    """For each job, the layer's errors as a dict from VUID to message.

    `device` is the capability block of a `vulkaninfo --json`, and exactly its true features and its
    extensions are enabled. A job has `code`, `entry`, `stage` (a VkShaderStageFlagBits), `push`
    (bytes of push constants) and `sets`: lists of (binding, VkDescriptorType, count).
    """
    found = []
    while len(found) < len(jobs):
        with tempfile.NamedTemporaryFile("r") as log:
            work = pickle.dumps((str(tools), device, jobs[len(found) :], log.name))
            done = subprocess.run(
                [sys.executable, "-P", __file__], input=work, capture_output=True, check=False
            )
            lines = [json.loads(line) for line in log]
        assert lines, done.stderr.decode(errors="replace")
        for line in lines:
            if line:
                found[-1].update(line)
            else:
                found.append({})
    return found


class Layer:
    def __init__(self, tools, device, log):
        self.log = log
        self.listening = False
        self.kept = []  # memory that a struct points at
        self.vk = ctypes.CDLL(f"{tools}/lib/libvulkan.so.1")
        self.vk.vkGetInstanceProcAddr.restype = ctypes.c_void_p
        header = Path(tools, "include/vulkan/vulkan_core.h").read_text()
        self.numbers = dict(re.findall(r"VK_STRUCTURE_TYPE_(\w+) = (\d+)", header))
        self.registry = ElementTree.parse(f"{tools}/share/vulkan/registry/vk.xml").getroot()
        self.instance = self.create_instance()
        self.device = self.create_device(device)

    def memory(self, data):
        self.kept.append(ctypes.create_string_buffer(data, len(data) + 8))
        return ctypes.addressof(self.kept[-1])

    def info(self, kind, format, *fields, chain=0):
        number = int(self.numbers[kind.removeprefix("VK_STRUCTURE_TYPE_")])
        return self.memory(struct.pack("IP" + format, number, chain, *fields))

    def array(self, format, items):
        return self.memory(struct.pack(format * len(items), *items))

    def names(self, names):
        return self.array("P", [self.memory(name.encode()) for name in names])

    def call(self, name, *arguments):
        """Call a function whose last parameter receives a handle."""
        address = self.vk.vkGetInstanceProcAddr(ctypes.c_void_p(self.instance), name.encode())
        function = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * (len(arguments) + 1))(
            address
        )
        handle = ctypes.c_uint64()
        function(*arguments, ctypes.addressof(handle))
        return handle.value

    def create_instance(self):
        self.instance = 0
        application = self.info("APPLICATION_INFO", "PIPII", 0, 0, 0, 0, 1 << 22 | 4 << 12)
        layers = self.names(["VK_LAYER_KHRONOS_validation"])
        extensions = self.names(["VK_EXT_debug_utils"])
        info = self.info("INSTANCE_CREATE_INFO", "IPIPIP", 0, application, 1, layers, 1, extensions)
        self.instance = self.call("vkCreateInstance", info, 0)
        signature = ctypes.CFUNCTYPE(ctypes.c_uint32, *[ctypes.c_void_p] * 4)
        self.callback = signature(self.hear)
        address = ctypes.cast(self.callback, ctypes.c_void_p).value
        kind = "DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT"
        info = self.info(kind, "IIIPP", 0, ERROR_SEVERITY, 3, address, 0)
        self.call("vkCreateDebugUtilsMessengerEXT", self.instance, info, 0)
        return self.instance

    def hear(self, severity, kinds, data, user):
        if self.listening:
            fields = struct.unpack("IPIPiP", ctypes.string_at(data, struct.calcsize("IPIPiP")))
            vuid, text = (ctypes.string_at(fields[i]).decode(errors="replace") for i in (3, 5))
            print(json.dumps({vuid: text}), file=self.log, flush=True)
        return self.listening  # true keeps the call from the driver

    def create_device(self, device):
        physical = self.call("vkEnumeratePhysicalDevices", self.instance, self.array("I", [1]))
        chain = core = 0
        for name, values in device["features"].items():
            type = self.registry.find(f"types/type[@name='{name}']")
            if type is not None and type.get("alias"):
                type = self.registry.find(f"types/type[@name='{type.get('alias')}']")
            members = [] if type is None else type.findall("member[type='VkBool32']")
            bits = [values.get(member.findtext("name"), False) for member in members]
            if name == "VkPhysicalDeviceFeatures":
                core = self.array("I", bits)
            elif any(bits):
                kind = type.find("member").get("values")
                chain = self.info(kind, "I" * len(bits), *bits, chain=chain)
        queue = self.info("DEVICE_QUEUE_CREATE_INFO", "IIIP", 0, 0, 1, self.array("f", [1.0]))
        extensions = list(device["extensions"])
        fields = (0, 1, queue, 0, 0, len(extensions), self.names(extensions), core)
        info = self.info("DEVICE_CREATE_INFO", "IIPIPIPP", *fields, chain=chain)
        handle = self.call("vkCreateDevice", physical, info, 0)
        assert handle, "the device could not be created"
        return handle

    def create(self, what, kind, format, *fields):
        return self.call(f"vkCreate{what}", self.device, self.info(kind, format, *fields), 0)

    def set_layout(self, bindings, stage):
        rows = b"".join(struct.pack("IIIIP", *binding, stage, 0) for binding in bindings)
        kind = "DESCRIPTOR_SET_LAYOUT_CREATE_INFO"
        return self.create("DescriptorSetLayout", kind, "IIP", 0, len(bindings), self.memory(rows))

    def judge(self, code, entry, stage, push, sets):
        print("{}", file=self.log, flush=True)
        self.listening = True
        words, name = self.memory(code), self.memory(entry.encode())
        module = self.create(
            "ShaderModule", "SHADER_MODULE_CREATE_INFO", "INP", 0, len(code), words
        )
        layouts = self.array("Q", [self.set_layout(bindings, stage) for bindings in sets])
        interface = (len(sets), layouts, bool(push), self.array("I", [stage, 0, -(-push // 4) * 4]))
        layout = self.create(
            "PipelineLayout", "PIPELINE_LAYOUT_CREATE_INFO", "IIPIP", 0, *interface
        )
        if module and layout and stage == COMPUTE:
            number = int(self.numbers["PIPELINE_SHADER_STAGE_CREATE_INFO"])
            fields = (0, 0, number, 0, 0, stage, module, name, 0, layout, 0, -1)
            info = self.info("COMPUTE_PIPELINE_CREATE_INFO", "IIIPIIQPPQQi", *fields)
            self.call("vkCreateComputePipelines", self.device, 0, 1, info, 0)
        elif module and layout:
            fields = (0, stage, 0, 1, len(code), words, name, *interface, 0)
            info = self.info("SHADER_CREATE_INFO_EXT", "IIIINPPIPIPP", *fields)
            self.call("vkCreateShadersEXT", self.device, 1, info, 0)
        self.kept.clear()


def main():
    os.environ["VK_LAYER_ENABLE_MESSAGE_LIMIT"] = "false"
    os.environ["VK_LAYER_CHECK_SHADERS_CACHING"] = "false"
    tools, device, jobs, log = pickle.load(sys.stdin.buffer)
    with open(log, "w") as file:
        layer = Layer(tools, device, file)
        for job in jobs:
            layer.judge(**job)
    os._exit(0)  # the layer would complain of all that was not destroyed


if __name__ == "__main__":
    main()
