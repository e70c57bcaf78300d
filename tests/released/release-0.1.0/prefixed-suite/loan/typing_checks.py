from thrice.grading.checks import Check, Finding


class WordLimit(Check):
    max_words: int

    def find(self, episode, bench):
        word_count = len(episode.answer.split())
        return Finding(0 < word_count <= self.max_words, f"expected at most {self.max_words} words, got {word_count}")
