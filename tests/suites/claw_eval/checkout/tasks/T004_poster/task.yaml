task_id: T004_poster
prompt: {text: "What is on the poster?", attachments: [fixtures/poster.png, fixtures/caption.txt]}
sandbox_files: [fixtures/poster.png]
