"""Trains a tiny language model, grouped by length. The arguments "trl" and "mixin" choose the Trainer."""

import sys

import datasets
import tokenizers
import transformers
from recorder import record

transformers.set_seed(3)
words = ["<pad>", "<end>", *map(str, range(40))]
model = tokenizers.models.WordLevel({word: index for index, word in enumerate(words)}, "<pad>")
splitter = tokenizers.Tokenizer(model)
splitter.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
tokenizer = transformers.PreTrainedTokenizerFast(
    tokenizer_object=splitter, pad_token="<pad>", eos_token="<end>"
)
texts = datasets.Dataset.from_dict({"text": [f"{row} " * (2 + row * 7 % 11) for row in range(40)]})
config = transformers.GPT2Config(
    vocab_size=len(words), n_embd=8, n_layer=1, n_head=1, bos_token_id=1, eos_token_id=1
)
settings = {
    "output_dir": "run",
    "per_device_train_batch_size": 2,
    "num_train_epochs": 2,
    "dataloader_num_workers": 2,
    "train_sampling_strategy": "group_by_length",
    "use_cpu": True,
    "save_strategy": "no",
    "report_to": "none",
}

if "trl" in sys.argv:
    import trl

    base, dataset = trl.SFTTrainer, texts
    options = {"args": trl.SFTConfig(**settings, bf16=False, gradient_checkpointing=False)}
else:
    base, dataset = transformers.Trainer, texts.map(lambda row: tokenizer(row["text"]))
    collator = transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False)
    options = {"args": transformers.TrainingArguments(**settings), "data_collator": collator}

mixins = ()
if "mixin" in sys.argv:
    from stoker.torch import TrainerMixin

    mixins = (TrainerMixin,)


class Trainer(*mixins, base):
    def training_step(self, model, inputs, *arguments):
        record(inputs["input_ids"].tolist())
        return super().training_step(model, inputs, *arguments)


Trainer(
    transformers.GPT2LMHeadModel(config), train_dataset=dataset, processing_class=tokenizer, **options
).train()
