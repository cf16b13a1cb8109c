"""Instruction windows, categories, probe points and CTAs narrow a trace exactly."""

from tests.gpu.tracer import ALL_MODES, opcode, program

VECADD = program("vecadd", 1024, 64, 1)


def executed(tracer, command=VECADD, modes="opcode_only", **env):
    run = tracer.trace(command, modes, env={"CASE_TIMEOUT_S": "30", **env})
    run.assert_complete()
    return run.traces[0], run.traces[0].records(modes.split(",")[0])


def visits(records):
    return sorted((record["warp"], record["opcode_id"]) for record in records)


def test_ctas(tracer):
    _, everything = executed(tracer)
    _, chosen = executed(tracer, WARPLENS_CTAS="2-3,15")
    assert visits(chosen) == visits(each for each in everything if each["cta"][0] in (2, 3, 15))


def test_window(tracer):
    run = tracer.trace(VECADD, "opcode_only", env={"INSTR_BEGIN": "4", "INSTR_END": "7"})
    lines = run.traces[0].path.read_text()
    assert [lines.count(f'"opcode_id":{index},') for index in range(3, 8)] == [0, 32, 32, 32, 0]


def test_categories(tracer):
    command = program("clean_specialized_gemm", "fixed")
    trace, records = executed(tracer, command, "reg_trace", CUTRACER_INSTR_CATEGORIES="MMA,tma")
    by_name = {opcode(trace.sass[each["opcode_id"]]).split(".")[0]: each for each in records}
    assert set(by_name) == {"HGMMA", "UTMALDG"}
    assert len(by_name["HGMMA"]["uregs"]) == 4


def test_probes_after_see_results_and_lose_no_record(tracer):
    trace, before = executed(tracer, modes="reg_trace")
    _, after = executed(tracer, modes="reg_trace", CUTRACER_INSTRUMENT_IPOINT_UNIFORM="after")
    assert visits(after) == visits(before)
    reads = [each for each in after if "SR_TID.X" in trace.sass[each["opcode_id"]]]
    assert len(reads) == 32
    for each in reads:
        assert each["regs"][0] == [each["warp"] % 2 * 32 + lane for lane in range(32)]


def test_hard_programs_survive_probes_after_every_instruction(tracer):
    for command in (
        program("kernels", "accesses", "divergent_warp", "dynamic_stack", "indirect_branch"),
        program("calls_rdc", "recursion", "virtual_calls", "print"),
        program("clean_specialized_gemm", "buggy"),
    ):
        executed(tracer, command, ALL_MODES, CUTRACER_INSTRUMENT_IPOINT_UNIFORM="a")
