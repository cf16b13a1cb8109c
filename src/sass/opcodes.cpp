#include "sass/opcodes.h"

#include <array>
#include <unordered_map>

#include "support/result.h"

namespace warplens::sass {
namespace {

struct Row {
  Opcode opcode;
  std::string_view names;  ///< Separated by spaces.
};

constexpr Opcode memory(Access access, Space space, Group group = Group::kOther) {
  return {.timing = Timing::kLate, .access = access, .space = space, .group = group};
}

constexpr std::array kRows = {
    // Arithmetic and moves.
    Row{{},
        "BMSK CS2R F2FP F2IP FADD FADD2 FADD32I FFMA FFMA2 FFMA32I FHADD FHFMA FMNMX FMNMX3 FMUL "
        "FMUL2 FMUL32I FSEL FSET FSETP FSWZADD HADD2 HADD2_32I HFMA2 HFMA2_32I HMNMX2 HMUL2 "
        "HMUL2_32I HSET2 HSETP2 I2FP I2I I2IP IABS IADD IADD3 IADD32I IDP IDP4A IMAD IMNMX IMUL "
        "IMUL32I ISCADD ISCADD32I ISETP LEA LOP LOP3 LOP32I MOV MOV32I P2R PLOP3 PRMT PSETP R2P "
        "SEL "
        "SGXT SHF SHL SHR VABSDIFF VABSDIFF4 VHMNMX VIADD VIADDMNMX VIMNMX VIMNMX3 VOTE"},
    Row{{.timing = Timing::kLate}, "B2R BREV F2F F2I FCHK FLO FRND I2F MUFU POPC S2R"},
    Row{{.timing = Timing::kLateFp64}, "DADD DFMA DMUL DSETP"},

    // The uniform datapath.
    Row{{},
        "CREDUX CS2UR UBMSK UBREV UCLEA UF2F UF2FP UF2I UF2IP UFADD UFFMA UFLO UFMNMX UFMUL UFRND "
        "UFSEL UFSET UFSETP UI2F UI2FP UI2I UI2IP UIABS UIADD3 UIMAD UIMNMX UISETP ULEA ULOP ULOP3 "
        "ULOP32I UMOV UP2UR UPLOP3 UPOPC UPRMT UPSETP UR2UP USEL USGXT USHF USHL USHR UVIADD "
        "UVIMNMX VOTEU"},
    Row{{.timing = Timing::kLate}, "REDUX S2UR"},
    Row{{.timing = Timing::kLateUniformMove}, "R2UR"},

    // Across lanes, and matrix units.
    Row{{.timing = Timing::kLate}, "LDT LDTM MATCH MOVM SHFL STT STTM"},
    Row{{.timing = Timing::kLate, .group = Group::kMma}, "DMMA"},
    Row{{.group = Group::kMma}, "BMMA HMMA IMMA OMMA QMMA UTCHMMA UTCIMMA UTCOMMA UTCQMMA"},
    Row{{.timing = Timing::kWarpgroup, .group = Group::kMma}, "BGMMA HGMMA IGMMA QGMMA"},
    Row{{}, "UTCATOMSWS UTCCP UTCSHIFT WARPGROUPSET"},

    // Memory that lanes address.
    Row{{.access = Access::kLoad, .space = Space::kConstant}, "ULDC"},
    Row{memory(Access::kLoad, Space::kConstant), "LDC LDCU"},
    Row{memory(Access::kLoad, Space::kGeneric), "LD"},
    Row{memory(Access::kLoad, Space::kGlobal), "LDG LDGMC"},
    Row{memory(Access::kLoad, Space::kLocal), "LDL"},
    Row{memory(Access::kLoad, Space::kShared), "LDS LDSM"},
    Row{memory(Access::kStore, Space::kGeneric), "ST"},
    Row{memory(Access::kStore, Space::kGlobal), "STG RED REDG"},
    Row{memory(Access::kStore, Space::kLocal), "STL"},
    Row{memory(Access::kStore, Space::kShared), "STS STSM"},
    Row{memory(Access::kStore, Space::kCluster), "STAS REDAS"},
    Row{memory(Access::kAtomic, Space::kGeneric), "ATOM"},
    Row{memory(Access::kAtomic, Space::kGlobal), "ATOMG"},
    Row{memory(Access::kAtomic, Space::kShared), "ATOMS"},
    Row{memory(Access::kCopy, Space::kShared), "LDGSTS"},
    Row{memory(Access::kMbarrier, Space::kShared, Group::kSync), "ARRIVES SYNCS"},

    // Memory that descriptors address, and cache control.
    Row{{.timing = Timing::kLate},
        "CCTL CCTLL QSPC SUATOM SULD SUQUERY SURED SUST TEX TLD TLD4 TMML TXD TXQ"},
    Row{{.group = Group::kTma}, "UBLKCP UBLKPF UBLKRED UTMALDG UTMAPF UTMAREDG UTMASTG"},
    Row{{}, "CCTLT UCCTL UGETNEXTWORKID UMEMSETS UREDGR USTGR UTMACCTL"},

    // Synchronisation.
    Row{{.group = Group::kSync},
        "BAR DEPBAR FENCE LDGDEPBAR MEMBAR UCGABAR_ARV UCGABAR_WAIT UTCBAR UTMACMDFLUSH WARPGROUP "
        "WARPSYNC"},
    Row{{},
        "ACQBULK ACQSHMINIT CGAERRBAR ELECT ENDCOLLECTIVE ERRBAR PREEXIT R2B UCGABAR_GET "
        "UCGABAR_SET USETMAXREG USETSHMSZ UVIRTCOUNT"},

    // Control.
    Row{{},
        "BMOV BREAK BSYNC GETLMEMBASE NANOSLEEP NANOTRAP NOP PMTRIG RPCMOV SETCTAID SETLMEMBASE "
        "YIELD"},
    Row{{.jumps = true}, "BPT EXIT JMP JMX JMXU KILL"},
    Row{{.placement = Placement::kBranchOffset, .jumps = true}, "BRA BRX BRXU CALL RET"},
    Row{{.placement = Placement::kBarrierOffset}, "BSSY"},
    Row{{.placement = Placement::kReadsPc}, "LEPC"},
};

using Index = std::unordered_map<std::string_view, const Opcode*>;

Index make_index() {
  Index index;
  for (const Row& row : kRows) {
    for (size_t start = 0; start < row.names.size();) {
      const size_t end = std::min(row.names.find(' ', start), row.names.size());
      const bool is_new = index.emplace(row.names.substr(start, end - start), &row.opcode).second;
      ensure(is_new, "an opcode stands in two rows");
      start = end + 1;
    }
  }
  return index;
}

}  // namespace

const Opcode* find_opcode(std::string_view name) {
  // Never destroyed: a program may launch kernels from its own static destructors.
  static const Index& index = *new Index(make_index());
  const auto found = index.find(name);
  return found == index.end() ? nullptr : found->second;
}

}  // namespace warplens::sass
