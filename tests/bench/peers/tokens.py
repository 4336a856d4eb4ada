"""Counts each argument's tokens with GPT-2's tokenizer, since Claude's is not published."""

import json
import sys

from tokenizers import Tokenizer

tokenizer = Tokenizer.from_pretrained("openai-community/gpt2")
print(json.dumps([len(tokenizer.encode(text).ids) for text in sys.argv[1:]]))
