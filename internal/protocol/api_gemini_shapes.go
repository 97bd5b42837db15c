package protocol

// These shapes follow the types of Google's TypeScript SDK, and a test holds them against it.
// They have only what makes the provider fetch nothing and use nothing stored.
var (
	geminiModelShape = object().judgingText(judgeGeminiModel)

	fileURIShape  = object().judgingText(judgeFileURI)
	fileDataShape = object("mimeType", "displayName").with("fileUri", fileURIShape).asking("fileData").withoutText()

	geminiPartShape    = newGeminiPartShape()
	geminiContentShape = object("role").with("parts", geminiPartShape)

	functionShape = object("name", "description", "behavior").
			with("parameters", opaque).
			with("parametersJsonSchema", opaque).
			with("response", opaque).
			with("responseJsonSchema", opaque)

	computerUseShape = object(
		"environment", "excludedPredefinedFunctions", "enablePromptInjectionDetection", "disabledSafetyPolicies")

	// A tool's kind is its key. The client runs these two, and the provider all others.
	geminiToolShape = object().
			with("functionDeclarations", functionShape).
			with("computerUse", computerUseShape).
			withoutText()

	// Only a tool that needs a permit reads retrievalConfig.
	toolConfigShape = object("includeServerSideToolInvocations").
			with("functionCallingConfig", object("mode", "allowedFunctionNames")).
			with("retrievalConfig", object("languageCode").with("latLng", object("latitude", "longitude")))

	generationShape = newGenerationShape()

	generateShape = object("serviceTier", "continuationToken", "store").
			with("model", geminiModelShape).
			with("contents", geminiContentShape).
			with("systemInstruction", geminiContentShape).
			with("tools", geminiToolShape).
			with("toolConfig", toolConfigShape).
			with("generationConfig", generationShape).
			with("safetySettings", object("category", "threshold")).
			with("cacheControl", object("mode")).
			with("labels", opaque).
		// A stored call is logged in the key's project.
		judging(unlessFalse("store"))

	countShape = object().
			with("model", geminiModelShape).
			with("contents", geminiContentShape).
			with("generateContentRequest", generateShape)

	embedShape = object("taskType", "title", "outputDimensionality").
			with("model", geminiModelShape).
			with("content", geminiContentShape)

	inUnknownGeminiParts = &coverage{
		spell: camelCase,
		// These are the keys under which the API nests calls, tools, files and schemas.
		shapes: map[string]*shape{
			"generatecontentrequest": generateShape,
			"contents":               geminiContentShape,
			"systeminstruction":      geminiContentShape,
			"parts":                  geminiPartShape,
			"tools":                  geminiToolShape,
			"generationconfig":       generationShape,
			"model":                  geminiModelShape,
			"filedata":               fileDataShape,
			"fileuri":                fileURIShape,
			"parameters":             opaque,
			"schema":                 opaque,
		},
		// These make the provider fetch or store.
		keys: []string{
			"googlesearch", "googlesearchretrieval", "urlcontext", "googlemaps", "codeexecution", "filesearch",
			"mcpservers", "retrieval", "enterprisewebsearch", "exaaisearch", "parallelaisearch",
			"filedata", "cachedcontent", "store", "gcsuri", "outputuriprefix",
		},
	}
)

// newGeminiPartShape is a function because a function's response holds further parts.
func newGeminiPartShape() *shape {
	part := object("text", "thought", "thoughtSignature", "mediaProcessing")
	response := object("id", "name", "scheduling", "willContinue").with("response", opaque).with("parts", part)
	transcription := object("text", "finished", "languageCode", "speakerLabel", "startOffset", "endOffset").
		with("words", object("word", "startOffset", "endOffset"))

	part.with("inlineData", object("mimeType", "data", "displayName")).
		with("fileData", fileDataShape).
		with("functionCall", object("id", "name").with("args", opaque)).
		with("functionResponse", response).
		with("audioTranscription", transcription)

	// These say how to read a part.
	part.with("mediaResolution", object("level", "numTokens")).
		with("videoMetadata", object("startOffset", "endOffset", "fps", "contentLayers")).
		with("audioMetadata", object("startOffset", "endOffset")).
		with("imageMetadata", object("referenceType")).
		with("speechMetadata", object("speaker", "style")).
		with("documentMetadata", object("startPage", "endPage", "contentLayers")).
		with("spreadsheetMetadata", object("visibleCells", "sheetIndex", "contentLayers")).
		with("partMetadata", opaque)

	// These tell what the provider's tools did in earlier turns. It is the tool that needs the permit.
	return part.
		with("toolCall", object("id", "toolType", "toolName").with("args", opaque)).
		with("toolResponse", object("id", "toolType").with("response", opaque)).
		with("executableCode", object("id", "code", "language")).
		with("codeExecutionResult", object("id", "outcome", "output"))
}

func newGenerationShape() *shape {
	media := object("mimeType", "delivery", "bitRate", "sampleRate", "aspectRatio", "imageSize", "duration", "resolution").
		judging(judgeDelivery)
	format := object().
		with("text", object("mimeType").with("schema", opaque)).
		with("audio", media).
		with("image", media).
		with("video", media)
	transcription := object(
		"languageCodes", "customVocabulary", "adaptationPhrases", "wordTimestamp", "diarization", "mode", "sourceText").
		with("languageAuto", object()).
		with("languageHints", object("languageCodes"))

	return object(
		"temperature", "topP", "topK", "seed", "candidateCount", "maxOutputTokens", "stopSequences",
		"presencePenalty", "frequencyPenalty", "responseLogprobs", "logprobs", "responseMimeType",
		"responseModalities", "mediaResolution", "enableEnhancedCivicAnswers", "enableAffectiveDialog").
		with("responseSchema", opaque).
		with("responseJsonSchema", opaque).
		with("responseFormat", format).
		with("thinkingConfig", object("includeThoughts", "thinkingBudget", "thinkingLevel")).
		with("imageConfig", object("aspectRatio", "imageSize", "background", "task")).
		with("speechConfig", newSpeechShape()).
		with("audioTranscriptionConfig", transcription).
		with("translationConfig", object("echoTargetLanguage", "targetLanguageCode"))
}

func newSpeechShape() *shape {
	name := object().judgingText(judgeVoice)
	sample := object("mimeType", "voiceSampleAudio", "consentAudio").with("voiceConsentSignature", object("signature"))
	voice := object().
		with("voice", name).
		with("prebuiltVoiceConfig", object().with("voiceName", name)).
		with("replicatedVoiceConfig", sample)
	speakers := object().with("speakerVoiceConfigs", object("speaker").with("voiceConfig", voice))
	return object("languageCode", "textNormalization").with("voiceConfig", voice).with("multiSpeakerVoiceConfig", speakers)
}
