"""What the project's other packages use of `isa`, beyond its public names.

These names are not for users, and may change in any release.
"""

from isa import _upstream as upstream
from isa._assembly import instruction_texts
from isa._check import (
    Order,
    Walk,
    follows_closely,
    memory_hazards,
    require_legal,
    upstream_hazards,
)
from isa._codec import as_records
from isa._codes import BUFFERS, FIRST_ESCAPED_OPCODE, FIRST_EXTENSIONS, LEVELS, TABLE_ENTRIES
from isa._config import (
    BUILDS_ON,
    NUMERIC_KEYS,
    SWITCH_KEYS,
    largest_element,
    memories_of,
)
from isa._custom import refuse_custom
from isa._formats import ESCAPE_BITS, ESCAPE_MASK, FUNCTION, INSTRUCTION_BYTES, REQUANT_BITS
from isa._names import unknown
from isa._operations import (
    ADDRESS_BITS,
    MAX_SHIFT,
    MEMORY_TYPES,
    Fields,
    KernelLoop,
    Nest,
    Operation,
    Setter,
    Transfer,
    module_of,
    operation_of,
    operations_of,
)
from isa._packing import values_per_word
from isa._program import MAX_DRAM_BYTES, records_of, survey_of
from isa._tokens import MAX_TOKENS, QUEUES, Queue
from isa._types import holds

__all__ = [
    "ADDRESS_BITS",
    "BUFFERS",
    "BUILDS_ON",
    "ESCAPE_BITS",
    "ESCAPE_MASK",
    "FIRST_ESCAPED_OPCODE",
    "FIRST_EXTENSIONS",
    "FUNCTION",
    "INSTRUCTION_BYTES",
    "LEVELS",
    "MAX_DRAM_BYTES",
    "MAX_SHIFT",
    "MAX_TOKENS",
    "MEMORY_TYPES",
    "NUMERIC_KEYS",
    "QUEUES",
    "REQUANT_BITS",
    "SWITCH_KEYS",
    "TABLE_ENTRIES",
    "Fields",
    "KernelLoop",
    "Nest",
    "Operation",
    "Order",
    "Queue",
    "Setter",
    "Transfer",
    "Walk",
    "as_records",
    "follows_closely",
    "holds",
    "instruction_texts",
    "largest_element",
    "memories_of",
    "memory_hazards",
    "module_of",
    "operation_of",
    "operations_of",
    "records_of",
    "refuse_custom",
    "require_legal",
    "survey_of",
    "unknown",
    "upstream",
    "upstream_hazards",
    "values_per_word",
]
