from plainfit._kernels.fallback.records import Records as Records
from plainfit._kernels.fallback.records import decimal_marks as decimal_marks
from plainfit._kernels.fallback.records import read_words as read_words
