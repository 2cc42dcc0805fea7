"""How each framework and device would record a step of synthetic.Pod."""

import itertools

from xspace import Ref, Unsigned, message

US = 1_000_000
MIB = 1 << 20
MODULE, PROGRAM_ID = "jit_train_step", 7
COLLECTIVES = {"subgroup": "all-gather", "all-reduce": "all-reduce"}


def hlo_op(span):
    """The instruction's name, its opcode and the JAX op that it came from."""
    if span.role in COLLECTIVES:
        opcode = COLLECTIVES[span.role]
        primitive = "psum" if opcode == "all-reduce" else "all_gather"
        return f"{opcode}.1", opcode, f"jit(train_step)/{primitive}"
    if span.role == "update":
        return "subtract.1", "subtract", "jit(train_step)/update/sub"
    opcode, primitive = ("tanh", "tanh") if span.index % 2 else ("dot", "dot_general")
    return f"{opcode}.{span.index}", opcode, f"jit(train_step)/layer_{span.index}/{primitive}"


def tf_op(span):
    if span.role in COLLECTIVES:
        kind = "Reduce" if span.role == "all-reduce" else "Gather"
        return f"Collective{kind}V2:Collective{kind}V2"
    if span.role == "update":
        return "Adam/update:ResourceApplyAdam"
    kind = "Relu" if span.index % 2 else "MatMul"
    return f"model/layer_{span.index}/{kind}:{kind}"


def hlo_proto(spans):
    """A module in which each of the step's instructions feeds the next."""
    matrix = message({2: 11, 3: [256, 256], 5: message({1: [1, 0]}), 6: [0, 0]})
    scalar = message({2: 11, 5: b""})
    adder = [
        message({1: "a", 2: "parameter", 3: scalar, 35: 1}),
        message({1: "b", 2: "parameter", 3: scalar, 9: 1, 35: 2}),
        message({1: "sum", 2: "add", 3: scalar, 35: 3, 36: [1, 2]}),
    ]
    extras = {
        "dot": {30: message({1: 1, 2: 0}), 51: message({1: [0, 0]})},
        "all-reduce": {38: 1},
        "all-gather": {14: 0},
    }
    body, last = [message({1: "batch", 2: "parameter", 3: matrix, 35: 10})], 10
    for name, opcode, source in map(hlo_op, spans):
        operands = [last] * (2 if opcode in ("dot", "subtract") else 1)
        last += 1
        fields = {1: name, 2: opcode, 3: matrix, 7: message({2: source}), 35: last, 36: operands}
        body.append(message(fields | extras.get(opcode, {})))
    computations = [
        message({1: "adder", 2: adder, 5: 1, 6: 3}),
        message({1: "main", 2: body, 5: 2, 6: last}),
    ]
    shape = message({1: matrix, 2: matrix, 3: "batch"})
    module = {1: MODULE, 2: "main", 3: computations, 4: shape, 5: PROGRAM_ID, 6: 2}
    return message({1: message(module)})


class Writer:
    """What all formats share: the host's main thread, its marker and its input."""

    def __init__(self, pod, host, space):
        self.pod, self.host, self.space = pod, host, space
        self.cpu = space.plane("/host:CPU")
        self.main = self.cpu.line(1, "python")
        self.id_base = 1000 * host + 37 * (host % 3) if pod.local_ids else 0
        self.ids = itertools.count(self.id_base + 1)

    def add_step(self, step):
        if self.pod.markers:
            self.main.add("train", step.start, step.end, step_num=step.number, _r=1)
        self.add_work(step)

    def add_input(self, step, line):
        start, end = step.input_start, step.input_end
        line.add("IteratorGetNextOp::DoCompute", start, end)
        line.add("Iterator::Batch", start + 1000, end - 1000, id=11, parent_id=0)
        line.add(
            "Iterator::Batch::Map", start + 2000, end - (end - start) // 8, id=12, parent_id=11
        )
        read_end = start + (end - start) // 4
        line.add("Iterator::Batch::Map::TFRecord", start + 3000, read_end, id=13, parent_id=12)

    def add_function(self, step, end):
        """A tf.function call. Returns the thread that runs its ops, until `end`."""
        call = step.number + 7000
        link = Unsigned(call + 1)
        self.main.add("EagerExecute", step.start + US, step.end - US, is_func=1)
        self.main.add(
            "FunctionRun", step.start + 2 * US, step.start + 9 * US, id=call, _r=1, _pt=2, _p=link
        )
        executor = self.cpu.line(2, "tf_Compute/2")
        executor.add(
            "ExecutorState::Process", step.start + 10 * US, end,
            id=call, iter_num=0, _ct=2, _c=link,
        )  # fmt: skip
        executor.add("IteratorGetNext:IteratorGetNext", step.input_start - US, step.input_end + US)
        self.add_input(step, executor)
        return executor

    def add_memory(self, step, spans, **allocator):
        """Each kernel allocates its result, and the end of the step frees them all."""
        if not self.pod.memory:
            return
        blocks = [(s, (s.index + 1 + self.host) * MIB) for s in spans if s.role == "kernel"]
        used = 512 * MIB
        peak = used + sum(size for _, size in blocks)
        changes = [(span.start, span, size) for span, size in blocks]
        changes += [(step.end - 3 * US + span.index, span, -size) for span, size in blocks]
        for time, span, change in changes:
            used += change
            source = {
                "tf_op": tf_op(span).partition(":")[0],
                "region_type": "output",
                "shape": "[256,256]",
            }
            self.main.add(
                "MemoryAllocation" if change > 0 else "MemoryDeallocation", time, time,
                **allocator, bytes_reserved=0, bytes_allocated=used,
                bytes_available=16384 * MIB - used, fragmentation=0.125, peak_bytes_in_use=peak,
                requested_bytes=abs(change) - 64, allocation_bytes=abs(change),
                addr=(span.index + 1) << 32, data_type=int(change > 0),
                **(source if change > 0 else {}),
            )  # fmt: skip


class TfCpu(Writer):
    def add_work(self, step):
        executor = self.add_function(step, step.devices[0][-1].end + US)
        for span in step.devices[0][:-1]:
            if span.role in COLLECTIVES:
                size = self.pod.subgroup if span.role == "subgroup" else self.pod.hosts
                group = 2 + self.host // size if span.role == "subgroup" else 1
                keys = {"instance_key": step.number, "group_key": group}
                executor.add(tf_op(span), span.start, span.end, **keys)
            else:
                name = "batch:Cast" if span.role == "copy" else tf_op(span)
                executor.add(name, span.start, span.end)


class JaxCpu(Writer):
    def add_work(self, step):
        copy, *ops, _ = step.devices[0]
        link = next(self.ids)
        launch = {"run_id": 900_000 + step.number, "device_ordinal": 0}
        self.main.add("load_batch", step.input_start, step.input_end)
        self.main.add("DevicePut", copy.start, copy.end - US)
        self.main.add("PjitFunction(train_step)", copy.end - US, copy.end + US, _pt=15, _p=link)
        worker = self.cpu.line(2, "tf_XLAPjRtCpuClient/2")
        worker.add(
            "ThunkExecutor::Execute", copy.end + US, ops[-1].end + US, _ct=15, _c=link, **launch
        )
        for span in ops:
            name = hlo_op(span)[0]
            program = {"hlo_op": Ref(name), "hlo_module": Ref(MODULE), "program_id": PROGRAM_ID}
            worker.add(name, span.start, span.end, **program, **launch)


class Gpu(Writer):
    STREAMS = {"copy": (14, "MemcpyH2D"), "fetch": (15, "MemcpyD2H")}

    def plane(self, device):
        amd = self.pod.vendor == "amd"
        return self.space.plane(
            f"/device:GPU:{device}", device, device_vendor="AMD" if amd else "Nvidia",
            clock_rate=1_410_000, core_count=108, memory_bandwidth=Unsigned(1_555_000_000_000),
            memory_size=Unsigned(16384 * MIB), compute_cap_major=9 if amd else 8,
            compute_cap_minor=4 if amd else 0,
        )  # fmt: skip

    def kernel_name(self, span):
        if span.role in COLLECTIVES:
            if self.pod.vendor == "amd":
                return "ncclDevKernel_Generic(ncclDevComm*, channelMasks, ncclWork*)"
            kind = "AllReduce_Sum_f32" if span.role == "all-reduce" else "AllGather"
            return f"ncclDevKernel_{kind}_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
        if span.role == "update":
            return "apply_update_kernel<float>"
        if span.index % 2:
            return "activation_kernel<float>"
        return "ampere_fp16_s16816gemm_fp16_128x128_nn"

    def add_launches(self, step, line, op_stats):
        """The host queues all of a step's work at once, ahead of the devices."""
        slot = 14 * US // sum(map(len, step.devices))
        time = step.input_end + 4 * US
        copies = dict(zip(("copy", "fetch"), self.pod.copy_names, strict=True))
        api = "hipModuleLaunchKernel" if self.pod.vendor == "amd" else "cuLaunchKernel"
        for device, spans in enumerate(step.devices):
            for span in spans:
                link = {"correlation_id": Unsigned(next(self.ids))}
                name = copies.get(span.role) or self.kernel_name(span)
                line.add(api, time, time + slot // 2, device_id=Unsigned(device), **link)
                time += slot
                if span.role in copies:
                    stats = {"memcpy_details": "kind_src:pinned kind_dst:device size:4096 async:1"}
                else:
                    details = (
                        f"regs:{32 + span.index % 2 * 8} static_shared:1024 dynamic_shared:0 "
                        f"grid:{span.index + 1},2,1 block:128,1,1 occ_pct:50"
                    )
                    stats = {"kernel_details": Ref(details), **op_stats(span)}
                number, purpose = self.STREAMS.get(span.role, (13, "Compute"))
                stream = self.plane(device).line(number, f"Stream #{number}({purpose})")
                stream.add(name, span.start, span.end, **link, **stats)
            self.add_memory(step, spans, allocator_name=f"GPU_{device}_bfc")


class TfGpu(Gpu):
    def add_work(self, step):
        executor = self.add_function(step, step.input_end + 19 * US)
        self.add_launches(step, executor, lambda span: {"tf_op": Ref(tf_op(span))})


class JaxGpu(Gpu):
    def add_work(self, step):
        def op_stats(span):
            name, _, source = hlo_op(span)
            names = {"tf_op": "XlaModule:", "name": source, "hlo_op": name, "hlo_module": MODULE}
            return {key: Ref(value) for key, value in names.items()} | {"program_id": PROGRAM_ID}

        if "/host:metadata" not in self.space.planes:
            stats = {"Hlo Proto": hlo_proto(step.devices[0][1:-1]), "program_id": PROGRAM_ID}
            self.space.plane("/host:metadata").describe(f"{MODULE}({PROGRAM_ID})", **stats)
        ready = step.input_end
        self.main.add("load_batch", step.input_start, ready)
        self.main.add("PjitFunction(train_step)", ready + US, ready + 20 * US)
        self.main.add(f"{MODULE}:XLA GPU module", ready + 2 * US, ready + 19 * US)
        self.add_launches(step, self.main, op_stats)


class Tpu(Writer):
    CATEGORIES = {"dot": "convolution fusion", "tanh": "loop fusion", "subtract": "loop fusion"}

    def plane(self, device, sparse_core=None):
        name, plane_id = f"/device:TPU:{device}", 2 + 8 * device
        if sparse_core is not None:
            name, plane_id = f"{name} SparseCore {sparse_core}", plane_id + 1 + sparse_core
        chip = self.host * self.pod.devices + device
        details = {1: self.pod.name(self.host), 2: device, 4: device, 5: chip, 6: chip}
        return self.space.plane(
            name, plane_id, core_details=message(details | {7: int(sparse_core is not None)}),
            device_type_string="TPU v5", peak_teraflops_per_second=459.0,
            peak_hbm_bw_gigabytes_per_second=2765.0, has_megacore=0, has_merged_vmem=1,
        )  # fmt: skip

    @staticmethod
    def add_timed(line, name, start, end, **stats):
        times = {"device_offset_ps": Unsigned(start), "device_duration_ps": Unsigned(end - start)}
        line.add(name, start, end, **times, **stats)

    def add_op(self, line, span, symbol, name, opcode, source, **stats):
        text = f"%{name} = f32[256,256] {opcode}(f32[256,256] %operand)"
        flops = {"dot": 80_000_000_000, "tanh": 3_000_000}.get(opcode, 0)
        line.plane.describe(
            text, name, hlo_category=self.CATEGORIES.get(opcode, opcode),
            program_id=Unsigned(PROGRAM_ID), symbol_id=Unsigned(symbol), flops=flops,
            model_flops=flops, bytes_accessed=(span.index + 1) * 16 * MIB, tf_op=f"{source}:",
        )  # fmt: skip
        self.add_timed(line, text, span.start, span.end, **stats)

    def add_work(self, step):
        infeed = self.pod.infeed
        if infeed:
            self.add_input(step, self.main)
            enqueue = "input/enqueue:InfeedEnqueueTuple"
            self.main.add(enqueue, step.input_end + US, step.input_end + 19 * US)
        else:
            self.main.add("load_batch", step.input_start, step.input_end)
        launch = step.start + US if infeed else step.input_end + US
        self.main.add("PjitFunction(train_step)", launch, launch + 10 * US)
        slot = 8 * US // len(step.devices)
        for device, spans in enumerate(step.devices):
            # Each core counts its own launches.
            run = step.number + self.id_base + (2 * device if self.pod.local_ids else 0)
            link, time = next(self.ids), launch + US + device * slot
            self.main.add(
                "DoEnqueueProgram", time, time + slot // 2,
                run_id=run, queue_id=0, device_ordinal=device, core_type=0, _pt=12, _p=link,
            )  # fmt: skip
            self.add_memory(step, spans, index_on_host=device)
            spans = (
                [spans[0]._replace(start=launch + 12 * US), *spans[1:]] if infeed else spans[1:-1]
            )
            ids = {"run_id": Unsigned(run), "queue_id": Unsigned(0), "_ct": 12, "_c": link}
            self.add_tensor_core(step, self.plane(device), spans, ids)
            for core in range(self.pod.sparse_cores):
                self.add_sparse_core(step, self.plane(device, core), spans[1], core)

    def add_tensor_core(self, step, plane, spans, ids):
        start, end = spans[0].start - US, spans[-1].end + US
        if self.pod.markers:
            self.add_timed(plane.line(1, "Steps"), str(step.number), step.start + 11 * US, end)
        module = f"{MODULE}({PROGRAM_ID})"
        plane.line(2, "XLA Modules").add(module, start, end, core_type=Unsigned(0), **ids)
        for symbol, span in enumerate(spans, 1):
            feed = {"copy": "infeed", "fetch": "outfeed"}.get(span.role)
            op = (f"{feed}.1", feed, f"jit(train_step)/{feed}") if feed else hlo_op(span)
            stats = {"all_reduce_unique_id": Unsigned(1)} if span.role == "all-reduce" else {}
            self.add_op(plane.line(3, "XLA Ops"), span, symbol, *op, **stats)

    def add_sparse_core(self, step, plane, beside, core):
        """An embedding lookup that runs beside one of the TensorCore's kernels."""
        if self.pod.markers:
            steps = plane.line(1, "Sparse Core Steps")
            self.add_timed(steps, str(step.number), beside.start, beside.end)
        ids = {"offload_core_id": Unsigned(core), "tc_offload_start_id": Unsigned(step.number)}
        modules = plane.line(2, "Sparse Core Modules")
        self.add_timed(modules, f"{MODULE}({PROGRAM_ID})", beside.start, beside.end, **ids)
        lookup = beside._replace(start=beside.start + US, end=(beside.start + beside.end) // 2)
        op = ("gather.1", "gather", "jit(train_step)/embed/gather")
        self.add_op(plane.line(3, "Sparse Core Ops"), lookup, 1_000_000, *op)


WRITERS = {"tf-gpu": TfGpu, "jax-gpu": JaxGpu, "tpu": Tpu, "tf-cpu": TfCpu, "jax-cpu": JaxCpu}
